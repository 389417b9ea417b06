import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";

const SERVERS = `
  async function answer(request, response) {
    const body = Buffer.concat(await request.toArray().catch(() => [])).toString("latin1");
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const status = Number(pathname.slice(1));
    if (status) return response.writeHead(status, { location: searchParams.get("to") ?? request.url }).end("moved");
    response.writeHead(200, "Fine", { "set-cookie": ["a=1", "b=2"], "x-latin": "é" });
    response.end(Buffer.from(JSON.stringify({ method: request.method, url: request.url, headers: request.headers, body })));
  }
  const listen = () => new Promise((resolve) => {
    require("http").createServer(answer).listen(0, "127.0.0.1", function () { resolve(this.address().port); });
  });
  Promise.all([listen(), listen()]).then((ports) => console.log(JSON.stringify(ports)));
  process.stdin.resume().on("end", process.exit);`;
const child = spawn("node", ["-e", SERVERS]);
const [here, there] = JSON.parse(await once(child.stdout, "data")).map((port) => `http://127.0.0.1:${port}`);
const echo = async (...args) => (await fetch(...args)).json();
const via = (status, to, base = here) => `${base}/${status}?to=${encodeURIComponent(to)}`;
const failsWith = (promise, cause) =>
  assert.rejects(promise, (error) => error.message === "fetch failed" && cause.test(error.cause.message));

const plain = await fetch(`${here}/?a b#c`, { headers: { Host: "other.test", "X-Latin": "é" } });
assert.deepEqual(
  [plain.statusText, plain.type, plain.url, plain.redirected],
  ["Fine", "basic", `${here}/?a%20b`, false],
);
assert.deepEqual([plain.headers.getSetCookie(), plain.headers.get("x-latin")], [["a=1", "b=2"], "é"]);
assert.throws(() => plain.headers.delete("x-latin"), { message: "immutable" });
assert.deepEqual((await plain.json()).headers, {
  host: new URL(here).host,
  connection: "keep-alive",
  accept: "*/*",
  "accept-language": "*",
  "accept-encoding": "gzip, deflate",
  "sec-fetch-mode": "cors",
  "user-agent": "node",
  "x-latin": "é",
});
assert.equal((await fetch(here, { method: "HEAD" })).body, null);
assert.equal((await fetch(`${here}/204`)).body, null);
assert.equal((await echo(here, { referrer: `${there}/page` })).headers.referer, `${there}/`);

async function* pieces() {
  yield "a";
  yield Buffer.from("b");
}
const large = "x".repeat(3_000_000);
for (const [body, text, length] of [
  [undefined, "", "0"],
  ["", "", "0"],
  [large, large, "3000000"],
  [new Blob(["a", "b"]), "ab", "2"],
  [pieces(), "ab", undefined],
  [ReadableStream.from(pieces()), "ab", undefined],
]) {
  const sent = await echo(new Request(here, { method: "POST", body, duplex: "half" }));
  assert.deepEqual([sent.body, sent.headers["content-length"]], [text, length]);
}
const streamOf = (length) => ({ method: "PUT", body: pieces(), duplex: "half", headers: { "content-length": length } });
assert.equal((await echo(here, streamOf("2"))).body, "ab");
await failsWith(fetch(here, streamOf("3")), /does not match content-length/);
await failsWith(fetch(here, { headers: { "transfer-encoding": "chunked" } }), /invalid transfer-encoding header/);

const form = new FormData();
form.append("file", new Blob(["é"]), "a.txt");
const posted = await echo(here, { method: "POST", body: form });
const received = await new Response(Buffer.from(posted.body, "latin1"), { headers: posted.headers }).formData();
assert.equal(await received.get("file").text(), "é");

for (const [status, method, becomes] of [
  [301, "POST", "GET"],
  [302, "POST", "GET"],
  [302, "PUT", "PUT"],
  [303, "PUT", "GET"],
  [307, "POST", "POST"],
  [308, "POST", "POST"],
]) {
  const response = await fetch(via(status, "/end"), { method, body: "x" });
  assert.deepEqual([response.redirected, response.url], [true, `${here}/end`]);
  const sent = await response.json();
  const kept = becomes !== "GET";
  assert.deepEqual([sent.method, sent.body, "content-type" in sent.headers], [becomes, kept ? "x" : "", kept]);
}

const secrets = { headers: { authorization: "a", cookie: "b", "x-other": "c" } };
const carried = async (url) =>
  Object.keys(secrets.headers).filter(Object.hasOwn.bind(null, (await echo(url, secrets)).headers));
assert.deepEqual(await carried(via(302, "/")), ["authorization", "cookie", "x-other"]);
assert.deepEqual(await carried(via(302, there)), ["x-other"]);
assert.deepEqual(await carried(via(302, via(302, here, there))), ["x-other"]);

const manual = await fetch(via(302, "/end"), { redirect: "manual" });
assert.deepEqual([manual.status, manual.headers.get("location"), await manual.text()], [302, "/end", "moved"]);
await failsWith(fetch(via(302, "/"), { redirect: "error" }), /unexpected redirect/);
await failsWith(fetch(`${here}/302`), /redirect count exceeded/);
await failsWith(fetch(via(302, "data:,x")), /must be a HTTP\(S\) scheme/);
await assert.rejects(fetch(via(307, "/"), streamOf("2")), { message: "fetch failed" });

const many = Array.from({ length: 100 }, (_, index) => `/n${index}`);
assert.deepEqual(await Promise.all(many.map(async (path) => (await echo(here + path)).url)), many);
child.stdin.end();

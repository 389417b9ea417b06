import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";

let connections = 0;
const server = http.createServer(async (req, res) => {
  if (req.url === "/hang") return;
  if (req.url === "/cut") return res.write("part", () => res.destroy());
  if (req.url === "/hints") res.writeEarlyHints({ link: "</a.css>; rel=preload" });
  const body = await text(req);
  res.setHeader("Set-Cookie", ["a=1", "b=2"]);
  res.write(`${req.method} ${req.url} `);
  res.addTrailers({ Sum: String(body.length) });
  res.end(req.headers.authorization ?? body);
});
server.on("connection", () => connections++);
await once(server.listen(0, "127.0.0.1"), "listening");
const origin = `127.0.0.1:${server.address().port}`;
const base = `http://${origin}`;
const answer = async (request) => text((await once(request, "response"))[0]);

// Chunked bodies, trailers and repeated headers.
const large = "é".repeat(300_000);
const [response] = await once(http.request(`${base}/a?b`, { method: "put" }).end(large), "response");
assert.equal(await text(response), `PUT /a?b ${large}`);
assert.deepEqual(response.headers["set-cookie"], ["a=1", "b=2"]);
assert.equal(response.headers["transfer-encoding"], "chunked");
assert.equal(response.trailers.sum, "300000");
assert.equal(await answer(http.get(`http://a:b@${origin}/`)), "GET / Basic YTpi");
assert.equal(await answer(http.request(base, { method: "HEAD" }).end()), "");

// Informational responses.
const hinted = http.get(`${base}/hints`);
const [[hint], afterHint] = await Promise.all([once(hinted, "information"), answer(hinted)]);
assert.deepEqual([hint.statusCode, hint.headers.link, afterHint], [103, "</a.css>; rel=preload", "GET /hints "]);
const expecting = http.request(base, { method: "POST", headers: { Expect: "100-continue" } });
expecting.on("continue", () => expecting.end("late"));
assert.equal(await answer(expecting), "POST / late");

// A queue of requests shares one socket, and each keeps its own async context.
const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
const storage = new AsyncLocalStorage();
const before = connections;
const storeSeenBy = (id) =>
  new Promise((resolve) =>
    storage.run(id, () =>
      http.get(base, { agent }, (res) => res.resume().on("end", () => resolve(storage.getStore()))),
    ),
  );
assert.deepEqual(await Promise.all([1, 2, 3].map(storeSeenBy)), [1, 2, 3]);
assert.equal(connections - before, 1);
agent.destroy();

// Each way to fail has its error.
await assert.rejects(answer(http.get(`${base}/cut`)), { code: "ECONNRESET", message: "aborted" });
const slow = http.get(`${base}/hang`, { timeout: 20 }).on("timeout", () => slow.destroy());
await assert.rejects(answer(slow), { code: "ECONNRESET", message: "socket hang up" });
const controller = new AbortController();
const aborted = http.get(`${base}/hang`, { signal: controller.signal, headers: { id: "aborted" } });
let served = {};
while (served.headers?.id !== "aborted") [served] = await once(server, "request");
const servedSignal = once(served.signal, "abort");
controller.abort("enough");
await assert.rejects(answer(aborted), { name: "AbortError", code: "ABORT_ERR", cause: "enough" });
await servedSignal;

assert.throws(() => http.get(base, { path: "/a b" }), { code: "ERR_UNESCAPED_CHARACTERS" });
assert.throws(() => http.get(base, { headers: { a: "b\r\nc: d" } }), { code: "ERR_INVALID_CHAR" });
assert.throws(() => http.get(base, { method: "a b" }), { code: "ERR_INVALID_HTTP_TOKEN" });
assert.throws(() => http.get(`https://${origin}`), { code: "ERR_INVALID_PROTOCOL" });

// Idle connections do not hold up the close.
await once(server.close(), "close");

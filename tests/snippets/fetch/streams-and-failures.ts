import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";

const SERVER = `
  const zlib = require("zlib");
  const packers = { gzip: zlib.gzipSync, deflate: zlib.deflateSync, raw: zlib.deflateRawSync, br: zlib.brotliCompressSync };
  const ended = {};
  const routes = {
    packed(request, response, names) {
      const body = names.split(",").reduce((bytes, name) => packers[name]?.(bytes) ?? bytes, "✓".repeat(200000));
      response.writeHead(200, { "content-encoding": names.replace("raw", "deflate") }).end(body);
    },
    gzip: (request, response, body) => response.writeHead(200, { "content-encoding": "gzip" }).end(body),
    cut(request, response, length) {
      response.writeHead(200, length ? { "content-length": length } : {}).write("abc", () => request.socket.end());
    },
    close: (request) => request.socket.end(),
    silent() {},
    open(request, response, name) {
      ended[name] = new Promise((resolve) => response.on("close", () => resolve("closed")));
      response.write("first");
    },
    upload(request, response, name) {
      ended[name] = new Promise((resolve) => request.on("close", () => resolve(request.complete ? "whole" : "cut")));
      request.once("data", () => response.write("got some")).on("end", () => response.end());
    },
    early: (request, response) => response.writeHead(413).end("too large"),
    ended: async (request, response, name) => response.end(await ended[name]),
  };
  require("http").createServer((request, response) => {
    const [, route, argument] = request.url.split("/");
    routes[route](request, response, argument);
  }).listen(0, "127.0.0.1", function () { console.log(String(this.address().port)); });
  process.stdin.resume().on("end", process.exit);`;
const child = spawn("node", ["-e", SERVER]);
const port = Number(await once(child.stdout, "data"));
const get = (path, init) => fetch(`http://127.0.0.1:${port}/${path}`, init);
const text = async (path, init) => (await get(path, init)).text();
const failsWith = (promise, message, code) =>
  assert.rejects(promise, (error) => {
    assert.deepEqual([error.name, error.message, error.cause.code], ["TypeError", message, code]);
    return true;
  });

for (const coding of ["gzip", "deflate", "raw", "br", "gzip,br", "unknown"]) {
  const response = await get(`packed/${coding}`);
  assert.equal(response.headers.get("content-encoding"), coding.replace("raw", "deflate"));
  assert.ok((await response.text()) === "✓".repeat(200000), coding);
}
assert.equal(await text("gzip"), "");
await failsWith(text("gzip/this-is-not-gzip-at-all"), "terminated", "Z_DATA_ERROR");

await failsWith(text("cut/10"), "terminated", "UND_ERR_SOCKET");
await failsWith(Array.fromAsync((await get("cut")).body), "terminated", "UND_ERR_SOCKET");
await failsWith(get("close"), "fetch failed", "UND_ERR_SOCKET");

await assert.rejects(get("silent", { signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });

const reading = new AbortController();
const reader = (await get("open/aborted", { signal: reading.signal })).body.getReader();
assert.equal(Buffer.from((await reader.read()).value).toString(), "first");
setTimeout(() => reading.abort(new RangeError("enough")), 5);
await assert.rejects(reader.read(), { name: "RangeError", message: "enough" });
assert.equal(await text("ended/aborted"), "closed");

for await (const _ of (await get("open/cancelled")).body) break;
assert.equal(await text("ended/cancelled"), "closed");

const late = new AbortController();
const unread = await get("packed/gzip", { signal: late.signal });
late.abort();
await assert.rejects(unread.text(), { name: "AbortError" });

for (const [name, finish, verdict] of [
  ["finished", (body) => body.close(), "whole"],
  ["failed", (body) => body.error(new Error("no more")), "cut"],
  ["stopped", (_, uploading) => uploading.abort(), "cut"],
]) {
  const started = Promise.withResolvers();
  const body = new ReadableStream({ start: started.resolve });
  const controller = await started.promise;
  controller.enqueue(Buffer.from("some"));
  const uploading = new AbortController();
  const response = await get(`upload/${name}`, { method: "POST", body, duplex: "half", signal: uploading.signal });
  const rest = response.text().catch(() => "failed");
  finish(controller, uploading);
  assert.deepEqual([await text(`ended/${name}`), await rest], [verdict, verdict === "whole" ? "got some" : "failed"]);
}

const endless = new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from("some")) });
assert.equal(await text("early", { method: "POST", body: endless, duplex: "half" }), "too large");

child.stdin.end();
await once(child, "exit");
await new Promise((resolve) => setTimeout(resolve, 50));
const { cause } = await get("").catch((error) => error);
assert.equal(cause.message, `connect ECONNREFUSED 127.0.0.1:${port}`);
assert.deepEqual({ ...cause }, { errno: -111, code: "ECONNREFUSED", syscall: "connect", address: "127.0.0.1", port });

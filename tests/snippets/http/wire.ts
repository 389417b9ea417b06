// What a server answers to raw bytes.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";

const options = { headersTimeout: 1000, connectionsCheckingInterval: 50 };
const server = http.createServer(options, (req, res) => {
  res.sendDate = false;
  req.resume().on("end", () => setTimeout(() => res.end(req.url), req.url === "/slow" ? 30 : 0));
});
server.on("upgrade", async (req, socket, head) => {
  socket.write(`${await text(req)}|${head}`);
  socket.on("data", (data) => socket.end(data));
  if (head.length > 0) socket.end();
});
await once(server.listen(0, "127.0.0.1"), "listening");

const connect = () => net.connect(server.address().port, "127.0.0.1");
function exchange(bytes) {
  const socket = connect();
  socket.write(bytes);
  return text(socket);
}
const statuses = async (bytes) => (await exchange(bytes)).match(/(?<=HTTP\/1.1 )\d+/g).join();
const get = (path, more = "") => `GET ${path} HTTP/1.1\r\nHost: a\r\n${more}\r\n`;
const CLOSE = "Connection: close\r\n";

assert.equal(
  await exchange(get("/slow") + get("/fast", CLOSE)),
  "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5\r\nContent-Length: 5\r\n\r\n/slow" +
    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\n/fast",
);
assert.equal(await exchange("GET /old HTTP/1.0\r\n\r\n"), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n/old");
assert.equal(await statuses("GET / HTTP/1.1\r\n\r\n"), "400");
assert.equal(await statuses(get("/", `Expect: more\r\n${CLOSE}`)), "417");
assert.equal(await statuses(get("/", `A: ${"a".repeat(17_000)}\r\n`)), "431");
assert.equal(await statuses("GET / HTTP/1.1\r\nHost"), "408");

async function refusalOf(bytes) {
  const strict = http.createServer();
  const socket = new PassThrough();
  const codes = [];
  strict.on("clientError", (error) => codes.push(error.code)).emit("connection", socket);
  socket.emit("data", Buffer.from(bytes));
  await setImmediate();
  socket.destroy();
  return codes[0];
}
const chunked = (blank, trailer) =>
  `${get("/", `Transfer-Encoding: chunked${blank}\r\n`)}0\r\n${trailer}\r\n${get("/")}`;
assert.equal(await refusalOf(chunked(" ", "Sum: 1\r\n")), undefined);
assert.equal(await refusalOf(chunked("\t", "")), "HPE_INVALID_TRANSFER_ENCODING");
assert.equal(await refusalOf(chunked("", CLOSE)), "HPE_CLOSED_CONNECTION");
assert.equal(await refusalOf(get("http://u:p@[::1]:8/a")), undefined);
assert.equal(await refusalOf(get("http://a\\b/")), "HPE_INVALID_URL");

const UPGRADE = "Connection: upgrade\r\nUpgrade: x\r\n";
assert.equal(await exchange(`${get("/", UPGRADE)}next`), "|next");
const upgrading = connect();
upgrading.write(`${get("/", `${UPGRADE}Content-Length: 4\r\n`)}bo`);
await once(server, "upgrade");
upgrading.write("dynext");
assert.equal(await text(upgrading), "body|next");

server.maxRequestsPerSocket = 1;
assert.equal(await statuses(get("/") + get("/", CLOSE)), "200,503");

// Whatever two readers could frame differently is refused.
const CHUNKED = "Transfer-Encoding: chunked\r\n";
server.on("clientError", (error, socket) => socket.end(error.code));
for (const [fields, body, code] of [
  ["Content-Length: 1\r\nContent-Length: 1\r\n", "a", "HPE_UNEXPECTED_CONTENT_LENGTH"],
  ["Content-Length: +1\r\n", "a", "HPE_INVALID_CONTENT_LENGTH"],
  [`${CHUNKED}Content-Length: 1\r\n`, "", "HPE_INVALID_CONTENT_LENGTH"],
  [`Content-Length: 1\r\n${CHUNKED}`, "", "HPE_INVALID_TRANSFER_ENCODING"],
  ["Transfer-Encoding: chunked, gzip\r\n", "", "HPE_INVALID_TRANSFER_ENCODING"],
  ["Transfer-Encoding: chunked\u00a0\r\n", "", "HPE_INVALID_TRANSFER_ENCODING"],
  ["Transfer-Encoding : chunked\r\n", "", "HPE_INVALID_HEADER_TOKEN"],
  ["A: b\r\n c\r\n", "", "HPE_INVALID_HEADER_TOKEN"],
  ["A: b\nC: d\r\n", "", "HPE_CR_EXPECTED"],
  ["A: b\rC: d\r\n", "", "HPE_LF_EXPECTED"],
  [CHUNKED, "1 \r\na\r\n", "HPE_INVALID_CHUNK_SIZE"],
  [CHUNKED, "1;a\nb\r\n", "HPE_CR_EXPECTED"],
  [CHUNKED, "1\r\nab\r\n", "HPE_STRICT"],
  [CHUNKED, `1;${"a".repeat(20_000)}\r\n`, "HPE_CHUNK_EXTENSIONS_OVERFLOW"],
]) {
  assert.equal(await exchange(get("/", fields) + body), code, JSON.stringify(fields));
}
server.close();

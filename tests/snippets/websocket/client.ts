import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { on, once } from "node:events";
import http from "node:http";

const frame = (flags, payload) => Buffer.concat([Buffer.from([flags, payload.length]), Buffer.from(payload)]);

/** The frames that a client sends, unmasked. */
async function* framesFrom(socket) {
  let bytes = Buffer.alloc(0);
  for await (const [chunk] of on(socket, "data")) {
    bytes = Buffer.concat([bytes, chunk]);
    while (bytes.length >= 6) {
      const marker = bytes[1] ^ 0x80;
      const start = { 126: 8, 127: 14 }[marker] ?? 6;
      if (bytes.length < start) break;
      const end = start + (marker < 126 ? marker : marker === 126 ? bytes.readUInt16BE(2) : bytes.readUInt32BE(6));
      if (bytes.length < end) break;
      yield [bytes[0], bytes.subarray(start, end).map((byte, index) => byte ^ bytes[start - 4 + (index % 4)])];
      bytes = bytes.subarray(end);
    }
  }
}

const server = http.createServer().on("upgrade", (req, socket) => {
  const salt = req.url === "/wrong-key" ? "" : "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = hash("sha1", req.headers["sec-websocket-key"] + salt, "base64");
  const protocol = req.headers["sec-websocket-protocol"] ? "Sec-WebSocket-Protocol: b\r\n" : "";
  const fields = `Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n${protocol}`;
  socket.on("error", () => {}).on("end", () => socket.end());
  if (req.url === "/refused") socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  else socket.write(`HTTP/1.1 101 Switching Protocols\r\n${fields}\r\n`);
  socket.resume();
});
await once(server.listen(0, "127.0.0.1"), "listening");
const base = `ws://127.0.0.1:${server.address().port}`;

async function open(protocols) {
  const client = new WebSocket(base, protocols);
  const [[, peer]] = await Promise.all([once(server, "upgrade"), once(client, "open")]);
  const frames = framesFrom(peer);
  return { client, peer, next: async () => (await frames.next()).value };
}

function ending(client) {
  const seen = [];
  client.onerror = () => seen.push("error");
  return new Promise((resolve) => {
    client.onclose = ({ code, reason, wasClean }) => resolve([...seen, code, reason, wasClean]);
  });
}

const { client, peer, next } = await open(["a", "b"]);
assert.deepEqual([client.readyState, client.protocol, client.url], [WebSocket.OPEN, "b", `${base}/`]);

// A Blob is read late, and still keeps its place.
client.send(new Blob(["blob"]));
client.send("é".repeat(100));
client.send(new Uint8Array(70_000).fill(7));
assert.equal(client.bufferedAmount, 70_204);
assert.deepEqual(await next(), [0x82, Buffer.from("blob")]);
assert.deepEqual(await next(), [0x81, Buffer.from("é".repeat(100))]);
assert.deepEqual(await next(), [0x82, Buffer.alloc(70_000, 7)]);

// A character cut by a fragment's end, with a ping in between, a byte at a time.
const pong = next();
const fragmented = once(client, "message");
for (const byte of Buffer.concat([frame(0x01, [0xc3]), frame(0x89, "hi"), frame(0x80, [0xa9])])) {
  await new Promise((resolve) => peer.write(Buffer.from([byte]), () => setImmediate(resolve)));
}
assert.equal((await fragmented)[0].data, "é");
assert.deepEqual(await pong, [0x8a, Buffer.from("hi")]);

peer.write(frame(0x82, "bytes"));
assert.equal(await (await once(client, "message"))[0].data.text(), "bytes");
client.binaryType = "arraybuffer";
peer.write(Buffer.concat([Buffer.from([0x82, 127, 0, 0, 0, 0, 0, 2, 0, 0]), Buffer.alloc(131_072, 1)]));
assert.deepEqual((await once(client, "message"))[0].data, new Uint8Array(131_072).fill(1).buffer);

assert.throws(() => client.close(1001), { name: "InvalidAccessError" });
client.close(4000, "bye");
assert.equal(client.readyState, WebSocket.CLOSING);
peer.end(frame(...(await next())));
assert.deepEqual(await ending(client), [4000, "bye", true]);

const FAILED = ["error", 1006, "", false];
for (const [bytes, expected] of [
  [frame(0x88, ""), [1005, "", true]],
  [frame(0x81, [0xff]), FAILED],
  [frame(0x80, "no start"), FAILED],
  [frame(0x83, "no such opcode"), FAILED],
  [Buffer.from([0x81, 0x80, 0, 0, 0, 0]), FAILED],
  [Buffer.alloc(0), FAILED],
]) {
  const pair = await open();
  pair.peer.end(bytes);
  assert.deepEqual(await ending(pair.client), expected);
}
assert.deepEqual(await ending(new WebSocket(`${base}/refused`)), FAILED);
assert.deepEqual(await ending(new WebSocket(`${base}/wrong-key`)), FAILED);

const early = new WebSocket(base);
const earlyEnding = ending(early);
assert.throws(() => early.send("a"), { name: "InvalidStateError" });
early.close();
assert.deepEqual(await earlyEnding, FAILED);
assert.throws(() => new WebSocket(`${base}/#a`), { name: "SyntaxError" });
assert.throws(() => new WebSocket(base, ["a", "A"]), { name: "SyntaxError" });
server.close();

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import zlib from "node:zlib";

const text = "✓".repeat(700_000);
const through = (stream, ...chunks) => new Response(ReadableStream.from(chunks).pipeThrough(stream)).bytes();

for (const [format, unpack] of [
  ["gzip", zlib.gunzipSync],
  ["deflate", zlib.inflateSync],
  ["deflate-raw", zlib.inflateRawSync],
  ["brotli", zlib.brotliDecompressSync],
]) {
  const packed = await through(new CompressionStream(format), Buffer.from(text), new ArrayBuffer(0));
  const unpacked = (...chunks) => through(new DecompressionStream(format), ...chunks);
  assert.ok(String(unpack(packed)) === text, format);
  assert.ok(Buffer.from(text).equals(await unpacked(packed.subarray(0, 3), packed.subarray(3))), format);
  await assert.rejects(unpacked(packed.subarray(0, -2)), { name: "TypeError", code: "Z_BUF_ERROR" });
  await assert.rejects(unpacked(packed, packed), { name: "TypeError", code: "ERR_TRAILING_JUNK_AFTER_STREAM_END" });
}
assert.throws(() => new CompressionStream("constructor"), { code: "ERR_INVALID_ARG_VALUE" });
assert.equal(require("node:stream/web").CompressionStream, CompressionStream);

const early = new CompressionStream("gzip");
const earlyWriter = early.writable.getWriter();
await earlyWriter.write(Buffer.from("written first"));
await earlyWriter.close();
assert.equal(String(zlib.gunzipSync(await new Response(early.readable).bytes())), "written first");

const cancelled = new DecompressionStream("gzip");
const blocked = cancelled.writable.getWriter().write(zlib.gzipSync(text));
const reader = cancelled.readable.getReader();
await reader.read();
await reader.cancel(new RangeError("enough"));
// The isolate holds the write up for a slow reader, to stay within its memory. Node unpacks the whole chunk.
if (inIsolate()) await assert.rejects(blocked, { message: "enough" });
else await blocked;

const bodies = {
  br: zlib.brotliCompressSync(text, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 4 } }),
  zstd: zlib.zstdCompressSync(text),
  gzip: Buffer.concat([zlib.gzipSync(text.slice(0, 5)), zlib.gzipSync(text.slice(5)), Buffer.alloc(4)]),
  "zstd,gzip": zlib.gzipSync(zlib.zstdCompressSync(text)),
};
const server = createServer(({ url }, response) => {
  response.writeHead(200, { "content-encoding": url.slice(1) }).end(bodies[url.slice(1)]);
});
await once(server.listen(0, "127.0.0.1"), "listening");
for (const coding of Object.keys(bodies)) {
  const response = await fetch(`http://127.0.0.1:${server.address().port}/${coding}`);
  assert.ok((await response.text()) === text, coding);
}
await once(server.close(), "close");

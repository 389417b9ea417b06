import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import zlib from "node:zlib";

const noise = createHash("shake128", { outputLength: 20_000 }).digest();
const data = Buffer.concat([noise, Buffer.alloc(1_200_000, "squeeze me "), noise]);
const quick = { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 4 } };
const factory = (name) => zlib[`create${name[0].toUpperCase()}${name.slice(1)}`];
const split = (bytes) => Readable.from([bytes.subarray(0, 1), bytes.subarray(1, 9), bytes.subarray(9)]);
const inNode = (name, input, options = {}) => {
  const call = `require("zlib").${name}Sync(require("fs").readFileSync(0), ${JSON.stringify(options)})`;
  return execFileSync("node", ["-e", `process.stdout.write(${call})`], { input, maxBuffer: 2 * data.length });
};

for (const [pack, unpack, options] of [
  ["gzip", "gunzip"],
  ["deflate", "inflate", { level: 1 }],
  ["deflate", "unzip"],
  ["deflateRaw", "inflateRaw", { windowBits: 10 }],
  ["brotliCompress", "brotliDecompress", quick],
  ["zstdCompress", "zstdDecompress"],
]) {
  const packed = zlib[`${pack}Sync`](data, options);
  assert.ok(packed.length < data.length / 10, pack);
  assert.ok((await promisify(zlib[unpack])(await promisify(zlib[pack])(data, options))).equals(data), pack);
  const streamed = await buffer(split(data).pipe(factory(pack)(options)));
  assert.ok((await buffer(split(streamed).pipe(factory(unpack)()))).equals(data), pack);
  assert.equal(zlib[`${unpack}Sync`](zlib[`${pack}Sync`]("")).length, 0);
  assert.throws(() => zlib[`${unpack}Sync`](packed.subarray(0, 999)), { code: "Z_BUF_ERROR" });
  assert.throws(() => zlib[`${unpack}Sync`](packed, { maxOutputLength: 9 }), { code: "ERR_BUFFER_TOO_LARGE" });
  // The `node` on the PATH may be too old for zstd, which has a frame from Node 26 below.
  if (pack === "zstdCompress") continue;
  assert.ok(inNode(unpack, packed).equals(data), pack);
  assert.ok(zlib[`${unpack}Sync`](inNode(pack, data, options)).equals(data), pack);
}

const frame = Buffer.from("28b52ffd20239500006068656c6c6f20776f726c64200100af4b12", "hex");
assert.equal(String(zlib.zstdDecompressSync(frame)), "hello world hello world hello world");
assert.deepEqual(zlib.zstdCompressSync("hello world hello world hello world"), frame);

assert.equal(String(zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync("b"), Buffer.alloc(3)]))), "ab");
assert.throws(() => zlib.gunzipSync("plain"), { code: "Z_DATA_ERROR", errno: -3, message: "incorrect header check" });

const dictionary = Buffer.from("squeeze me");
const short = zlib.deflateSync("squeeze me", { dictionary });
assert.equal(String(zlib.inflateSync(short, { dictionary })), "squeeze me");
assert.throws(() => zlib.inflateSync(short), { code: "Z_NEED_DICT" });

const flushed = [];
const gzip = zlib.createGzip().on("data", (chunk) => flushed.push(chunk));
gzip.write("so far");
await new Promise((resolve) => gzip.flush(resolve));
assert.equal(String(zlib.gunzipSync(Buffer.concat(flushed), { finishFlush: zlib.Z_SYNC_FLUSH })), "so far");

assert.equal(zlib.crc32("56789", zlib.crc32("1234")), 0xcbf43926);

import assert from "node:assert/strict";
import { Duplex, PassThrough, Readable, Transform } from "node:stream";
import { finished, pipeline } from "node:stream/promises";

const double = async function* (source) {
  for await (const n of source) yield n * 2;
};
assert.deepEqual(await pipeline(Readable.from([1, 2]), double, (source) => Array.fromAsync(source)), [2, 4]);
assert.deepEqual(await Readable.from([3]).compose(double).toArray(), [6]);

const parser = new Transform({ transform: (chunk, _encoding, done) => done(null, JSON.parse(chunk)) });
await assert.rejects(pipeline(Readable.from(["{"]), parser), SyntaxError);
await assert.rejects(pipeline(Readable.from(["1"]), parser), { code: "ERR_STREAM_UNABLE_TO_PIPE" });

const controller = new AbortController();
const endless = pipeline(new PassThrough(), new PassThrough(), { signal: controller.signal });
controller.abort("why");
await assert.rejects(endless, { name: "AbortError", cause: "why" });

const slow = new Duplex({ read() {}, write: (_chunk, _encoding, done) => setTimeout(done, 1) });
await finished(slow.end("pending"), { readable: false });
assert.equal(slow.writableFinished, true);

import assert from "node:assert/strict";
import { addAbortSignal, Duplex, isErrored, isReadable, PassThrough, Readable, Writable } from "node:stream";
import { buffer, json, text } from "node:stream/consumers";
import { finished, pipeline } from "node:stream/promises";
import { ReadableStream as Exported } from "node:stream/web";

assert.equal(Exported, ReadableStream);
assert.deepEqual(await json(Readable.toWeb(Readable.from(["[1,", "2]"]))), [1, 2]);
assert.equal(String(await buffer(Readable.fromWeb(new Blob(["bytes"]).stream()))), "bytes");

const written = [];
const collector = () => new WritableStream({ write: (chunk) => written.push(String(chunk)) });
await pipeline(Readable.from(["a"]), Writable.fromWeb(collector()));
await pipeline(ReadableStream.from(["b"]), new PassThrough(), collector());
assert.deepEqual(written, ["a", "b"]);

const echoed = ReadableStream.from(["x", "y"]).pipeThrough(Duplex.toWeb(new PassThrough({ highWaterMark: 1 })));
assert.equal(await text(echoed), "xy");
assert.equal(await text(Duplex.fromWeb(new TransformStream()).end("z")), "z");

const failing = new Readable({ read: () => failing.destroy(new Error("broken")) });
await assert.rejects(text(Readable.toWeb(failing)), { message: "broken" });

const controller = new AbortController();
const idle = addAbortSignal(controller.signal, new ReadableStream());
assert.equal(isReadable(idle), true);
controller.abort();
await assert.rejects(finished(idle), { name: "AbortError" });
assert.equal(isErrored(idle), true);

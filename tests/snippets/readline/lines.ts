import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { PassThrough, Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";

const bytes = Array.from(Buffer.from("é\r\n\ntwo\rlast"), (byte) => Buffer.of(byte));
const split = createInterface({ input: Readable.from(bytes), crlfDelay: Number.POSITIVE_INFINITY });
assert.deepEqual(await Array.fromAsync(split), ["é", "", "two", "last"]);

const input = new PassThrough();
const lines = createInterface({ input })[Symbol.asyncIterator]();
input.write("line\n".repeat(2000));
await setImmediate();
assert.equal(input.isPaused(), true);
input.end("end");
assert.equal((await Array.fromAsync(lines)).length, 2001);

const failing = new Readable({ read: () => failing.destroy(new Error("broken")) });
await assert.rejects(Array.fromAsync(createInterface({ input: failing })), { message: "broken" });

import assert from "node:assert/strict";
import { duplexPair, getDefaultHighWaterMark, Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";

assert.equal(getDefaultHighWaterMark(false), 65536);

const pieces = new Readable({
  read() {
    for (const piece of ["ab", new DataView(Uint8Array.of(99).buffer), null]) this.push(piece);
  },
});
assert.deepEqual((await Array.fromAsync(pieces)).map(String), ["ab", "c"]);

const sink = new Writable({ highWaterMark: 2, write: (_chunk, _encoding, done) => done() });
assert.equal(sink.write("taken at once"), true);
assert.equal(await new Promise((resolve) => sink.write(Uint16Array.of(1), resolve)), null);
assert.throws(() => sink.write(1), { code: "ERR_INVALID_ARG_TYPE", message: /Buffer, TypedArray, or DataView/ });
assert.throws(() => new Writable({ defaultEncoding: "morse" }), { code: "ERR_UNKNOWN_ENCODING" });
await sink[Symbol.asyncDispose]();
assert.equal(sink.destroyed, true);

const [near, far] = duplexPair();
near.end("across");
assert.equal(await text(far), "across");

// A write just after `construct` has finished does not overtake those that waited for it.
const written = [];
const slow = new (require("node:stream").Writable)({
  construct(done) {
    done();
    process.nextTick(() => slow.end("second"));
  },
  write: (chunk, _encoding, done) => done(void written.push(`${chunk}`)),
});
slow.write("first");
await new Promise((resolve) => slow.on("finish", resolve));
assert.deepEqual(written, ["first", "second"]);

import assert from "node:assert/strict";
import { inspect } from "node:util";

assert.throws(() => new URL("/a", "b"), { message: "Invalid URL", code: "ERR_INVALID_URL", input: "/a", base: "b" });
assert.throws(() => Object.assign(new URL("a:b"), { href: "c" }), { code: "ERR_INVALID_URL" });
assert.throws(() => URL.revokeObjectURL(), { code: "ERR_MISSING_ARGS" });
assert.throws(() => new URLSearchParams([["a"]]), { code: "ERR_INVALID_TUPLE" });
assert.throws(() => new Blob("a"), { code: "ERR_INVALID_ARG_TYPE" });
assert.throws(() => new TextDecoder("none"), { name: "RangeError", code: "ERR_ENCODING_NOT_SUPPORTED" });
assert.throws(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255)), {
  code: "ERR_ENCODING_INVALID_ENCODED_DATA",
});

const locked = new ReadableStream();
locked.getReader();
assert.throws(() => locked.getReader(), { code: "ERR_INVALID_STATE" });
await assert.rejects(locked.cancel(), { code: "ERR_INVALID_STATE" });

// The classes are still ordinary ones.
class Link extends URL {}
assert.deepEqual([new Link("a:b").constructor, new URL("a:b").constructor], [Link, URL]);
for (const value of [URL, process.env]) assert.doesNotMatch(inspect(value), /^Proxy/);

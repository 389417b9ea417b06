import assert from "node:assert/strict";
import { Readable } from "node:stream";

const bytes = (text) => new TextEncoder().encode(text);
async function* pieces() {
  yield "é";
  yield bytes("=1");
}

for (const [body, text, type] of [
  ["é\ud800", "é\ufffd", "text/plain;charset=UTF-8"],
  ["\ufeffa", "a", "text/plain;charset=UTF-8"],
  [12, "12", "text/plain;charset=UTF-8"],
  [null, "", null],
  [bytes("abcd").subarray(1, 3), "bc", null],
  [new DataView(bytes("abcd").buffer, 2), "cd", null],
  [bytes("ab").buffer, "ab", null],
  [Buffer.from("pooled"), "pooled", null],
  [new Blob(["a", "b"], { type: "text/csv" }), "ab", "text/csv"],
  [new URLSearchParams({ a: "b c" }), "a=b+c", "application/x-www-form-urlencoded;charset=UTF-8"],
  [ReadableStream.from([bytes("a"), bytes("b")]), "ab", null],
  [Readable.from([Buffer.from("a"), Buffer.from("b")]), "ab", null],
  [pieces(), "é=1", null],
]) {
  const response = new Response(body);
  assert.equal(response.headers.get("content-type"), type);
  assert.equal(await response.clone().text(), text);
  assert.equal(await new Response(response.body).text(), text);
}

// A body is a copy of what was given, and what is read from it is a copy too.
const given = bytes("abc");
const original = new Response(given);
const clone = original.clone();
given.fill(0);
(await original.bytes()).fill(0);
assert.deepEqual(new Uint8Array(await clone.arrayBuffer()), bytes("abc"));

assert.deepEqual([original.bodyUsed, original.body.locked], [true, true]);
await assert.rejects(original.text(), { message: "Body is unusable: Body has already been read" });
assert.throws(() => original.clone(), { message: "Response.clone: Body has already been consumed." });

const locked = new Response("abc");
const reader = locked.body.getReader({ mode: "byob" });
assert.equal(locked.bodyUsed, false);
await assert.rejects(locked.text(), TypeError);
assert.deepEqual((await reader.read(new Uint8Array(2))).value, bytes("ab"));
assert.deepEqual((await reader.read(new Uint8Array(2))).value, bytes("c"));
assert.equal((await reader.read(new Uint8Array(2))).done, true);
assert.equal(locked.bodyUsed, true);

assert.deepEqual(await Array.fromAsync(new Response("é").textStream()), ["é"]);
assert.equal((await new Response("", { headers: { "content-type": "Text/X; A=b" } }).blob()).type, "text/x;a=b");
await assert.rejects(new Response("{").json(), SyntaxError);
await assert.rejects(new Response(ReadableStream.from(["a"])).text(), { message: "Received non-Uint8Array chunk" });

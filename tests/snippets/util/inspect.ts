import assert from "node:assert/strict";
import { format, inspect } from "node:util";

class Point {
  x = 1;
}
class NotFound extends Error {}
const cycle = { name: "a" };
cycle.self = cycle;
const error = Object.assign(new NotFound("gone", { cause: 1 }), { stack: "Error: gone\n    at f (a.js:1:1)", code: 4 });
const sparse = Object.assign([], { 0: "a", 3: "b", length: 1e9, extra: true });

const cases = [
  [[1n, -0, Symbol("s"), "it's\n", null], `[ 1n, -0, Symbol(s), "it's\\n", null ]`],
  [{ a: { b: { c: { d: 1 } } }, "x-y": [] }, "{ a: { b: { c: [Object] } }, 'x-y': [] }"],
  [cycle, "<ref *1> { name: 'a', self: [Circular *1] }"],
  [sparse, "[ 'a', <2 empty items>, 'b', <999999996 empty items>, extra: true ]"],
  [[new Point(), NotFound], "[ Point { x: 1 }, [class NotFound extends Error] ]"],
  [Object.create(null), "[Object: null prototype] {}"],
  [new Map([[1, new Set("a")]]), "Map(1) { 1 => Set(1) { 'a' } }"],
  [new Map([[1, 2]]).entries(), "[Map Entries] { [ 1, 2 ] }"],
  [[Promise.resolve(4), new WeakSet()], "[ Promise { 4 }, WeakSet { <items unknown> } ]"],
  [new Proxy({ a: 1 }, { ownKeys: assert.fail }), "Proxy({ a: 1 })"],
  [[Buffer.from("hi"), Uint16Array.of(1)], "[ <Buffer 68 69>, Uint16Array(1) [ 1 ] ]"],
  [[new Date(0), /a/g, Object(1)], "[ 1970-01-01T00:00:00.000Z, /a/g, [Number: 1] ]"],
  [error, "NotFound [Error]: gone\n    at f (a.js:1:1) {\n  code: 4,\n  [cause]: 1\n}"],
  [{ [inspect.custom]: (depth) => ({ depth }) }, "{ depth: 2 }"],
  [Array.from({ length: 8 }, (_, index) => index ** 3), "[\n   0,   1,   8,  27,\n  64, 125, 216, 343\n]"],
  [new URLSearchParams("a=1"), "URLSearchParams { 'a' => '1' }"],
  [new Blob(["a"]), "Blob { size: 1, type: '' }"],
  [new AbortController(), "AbortController { signal: AbortSignal { aborted: false } }"],
  [new ReadableStream(), "ReadableStream { locked: false, state: 'readable', supportsBYOB: false }"],
];
for (const [value, shown] of cases) assert.equal(inspect(value), shown);

assert.match(inspect(new Uint8Array(2e7)), /\.\.\. 19999900 more items\n]$/);
assert.match(inspect(new URL("http://a/?b=c")), /^URL {\n {2}href: 'http:\/\/a\/\?b=c',.*'b' => 'c'/s);
assert.equal(inspect({ b: 1234.5678, a: 1 }, { sorted: true, numericSeparator: true }), "{ a: 1, b: 1_234.567_8 }");
assert.equal(inspect(["a"], { colors: true }), "[ \x1b[32m'a'\x1b[39m ]");
assert.equal(format("%s|%d|%i|%j|%%|%c|%s", [[1]], "0x10", 2.9, cycle, "css"), "[ [Array] ]|16|2|[Circular]|%||%s");

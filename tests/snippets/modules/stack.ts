import assert from "node:assert/strict";
import fs from "node:fs";

const framesOf = (error: Error) => error.stack.split("\n").slice(1);
function thrownBy(action: () => unknown) {
  try {
    action();
  } catch (error) {
    return error;
  }
}

assert.deepEqual(framesOf(new Error("top")), ["    at snippet.ts:13:27"]);
const [mapped] = [1].map((): Error => new Error("mapped"));
assert.deepEqual(framesOf(mapped), [
  "    at snippet.ts:14:39",
  "    at Array.map (<anonymous>)",
  "    at snippet.ts:14:22",
]);
assert.deepEqual(framesOf(thrownBy(() => fs.readFileSync("absent"))), [
  "    at snippet.ts:20:45",
  "    at thrownBy (snippet.ts:7:5)",
  "    at snippet.ts:20:27",
]);

async function later() {
  await null;
  throw new Error("later");
}
try {
  await later();
} catch (error) {
  assert.deepEqual(framesOf(error), ["    at later (snippet.ts:28:9)", "    at async snippet.ts:31:3"]);
}

// Each `require` puts several hidden frames between the error and the snippet.
for (let n = 0; n < 4; n++) fs.writeFileSync(`${n}.cjs`, `require("./${n + 1}.cjs");`);
assert.equal(framesOf(thrownBy(() => require("./0.cjs"))).at(-1), "    at snippet.ts:38:23");

const descend = (depth: number): Error => (depth === 0 ? new Error() : descend(depth - 1));
assert.equal(framesOf(descend(30)).length, 10);
const { stackTraceLimit, prepareStackTrace } = Error;
for (const limit of [0, 2, 20]) {
  Error.stackTraceLimit = limit;
  assert.equal(framesOf(descend(30)).length, limit);
}
Error.stackTraceLimit = stackTraceLimit;

function capture(): { stack?: unknown } {
  const holder = {};
  Error.captureStackTrace(holder, capture);
  return holder;
}
Error.prepareStackTrace = (_error, sites) => sites;
const [site] = capture().stack as NodeJS.CallSite[];
Error.prepareStackTrace = () => {
  throw new RangeError("from the formatter");
};
const fromFormatter = thrownBy(() => new Error().stack);
Error.prepareStackTrace = prepareStackTrace;
assert.deepEqual([site.getFileName(), site.getLineNumber(), site.getColumnNumber()], [__filename, 55, 16]);
assert.equal(site.isNative(), false);
assert.ok(fromFormatter instanceof RangeError);

const recurse = (): number => recurse() + 1;
assert.match(
  thrownBy(recurse).stack,
  /^RangeError: Maximum call stack size exceeded\n {4}at recurse \(snippet\.ts:65:/,
);

Error.stackTraceLimit = Number.POSITIVE_INFINITY;
assert.match(new Error("unlimited").stack, /^Error: unlimited\n +at /);

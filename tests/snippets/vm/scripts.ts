import assert from "node:assert/strict";
import vm from "node:vm";

const script = new vm.Script("++count");
assert.deepEqual([script.runInNewContext({ count: 1 }), script.runInNewContext({ count: 7 })], [2, 8]);
assert.equal(vm.runInThisContext("Array"), Array);
assert.equal(new vm.Script("++count", { cachedData: script.createCachedData() }).cachedDataRejected, false);

assert.throws(() => new vm.Script("1;\nlet = = 2", { filename: "bad.js" }), {
  name: "SyntaxError",
  stack: /^bad\.js:2\nlet = = 2\n {6}\^\n/,
});
assert.throws(() => vm.runInNewContext("null.x", {}, { filename: "at.js", lineOffset: 9 }), { stack: /at\.js:10:6/ });

assert.throws(() => vm.runInNewContext("for (;;);", {}, { timeout: 5 }), { code: "ERR_SCRIPT_EXECUTION_TIMEOUT" });
assert.equal(vm.runInNewContext("1 + 1", {}, { timeout: 30_000 }), 2);

assert.equal(vm.compileFunction("return a + b", ["a"], { contextExtensions: [{ b: 2 }] })(1), 3);
assert.equal(vm.compileFunction("return c", [], { parsingContext: vm.createContext({ c: 4 }) })(), 4);
// Node aborts on this.
if (inIsolate()) assert.throws(() => vm.compileFunction("", ["not a name"]), { code: "ERR_INVALID_ARG_VALUE" });

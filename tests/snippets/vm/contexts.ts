import assert from "node:assert/strict";
import vm from "node:vm";

const context = vm.createContext({ given: 2, 0: "first" });
vm.runInContext("var declared = given * 2; assigned = this[0]; function named() {} let hidden = 1;", context);
assert.deepEqual(Object.keys(context).sort(), ["0", "assigned", "declared", "given", "named"]);
assert.deepEqual([context.declared, context.assigned], [4, "first"]);
context.declared = 5;
assert.equal(vm.runInContext("declared + hidden", context), 6);
assert.equal(vm.runInContext("delete globalThis.given; typeof given", context), "undefined");
assert.ok(!("given" in context));

assert.equal(vm.runInNewContext("[typeof process, typeof require, typeof $].join()"), "undefined,undefined,undefined");
assert.notEqual(vm.runInNewContext("Array"), Array);
assert.throws(() => vm.runInContext("'use strict'; undeclared = 1", context), { name: "ReferenceError" });
assert.throws(() => vm.runInNewContext("eval('1')", {}, { contextCodeGeneration: { strings: false } }), {
  name: "EvalError",
});
assert.throws(() => vm.runInContext("1", {}), { code: "ERR_INVALID_ARG_TYPE" });

assert.equal(await vm.runInNewContext("(async () => (await 20) + n)()", { n: 1 }), 21);
vm.runInNewContext("Promise.reject('from inside')");
assert.equal(await new Promise((resolve) => process.once("unhandledRejection", resolve)), "from inside");

const eager = vm.createContext({}, { microtaskMode: "afterEvaluate" });
vm.runInContext("Promise.resolve().then(() => { settled = true; })", eager);
assert.equal(eager.settled, true);

import assert from "node:assert/strict";

const cases = [
  [() => assert.equal(1, 2), "Expected values to be strictly equal:\n\n1 !== 2\n"],
  [() => assert.equal(1, 2, "got %d", 1), "got 1\n\n1 !== 2\n"],
  [
    () => assert.equal("hello world", "hello there"),
    "Expected values to be strictly equal:\n+ actual - expected\n\n+ 'hello world'\n- 'hello there'\n         ^\n",
  ],
  [
    () => assert.deepEqual({ a: 1, b: 2 }, { a: 1 }),
    "Expected values to be strictly deep-equal:\n+ actual - expected\n\n  {\n    a: 1,\n+   b: 2\n  }\n",
  ],
  [() => assert.equal([], []), "Values have same structure but are not reference-equal:\n\n[]\n"],
  [() => assert.notEqual(1, 1), 'Expected "actual" to be strictly unequal to: 1'],
  [() => assert.ok(")".length > 1), 'The expression evaluated to a falsy value:\n\n  assert.ok(")".length > 1)\n'],
  [() => assert(null), "The expression evaluated to a falsy value:\n\n  assert(null)\n"],
  [() => assert.throws(() => {}, TypeError), "Missing expected exception (TypeError)."],
  [() => assert.ifError(new Error("no")), "ifError got unwanted exception: no"],
];
for (const [fail, message] of cases) assert.throws(fail, { name: "AssertionError", code: "ERR_ASSERTION", message });

await assert.rejects(assert.rejects(Promise.resolve()), {
  message: "Missing expected rejection.",
  operator: "rejects",
});
assert.throws(() => assert.equal(1, 2, new RangeError("mine")), RangeError);
assert.throws(() => assert.fail("stop"), { stack: /^AssertionError \[ERR_ASSERTION\]: stop\n {4}at / });

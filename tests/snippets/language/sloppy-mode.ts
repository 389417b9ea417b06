const assert = require("node:assert/strict");

undeclared = 1;
assert.equal(globalThis.undeclared, 1);

function receiver(this: unknown) {
  return this;
}
assert.equal(receiver(), globalThis);

Object.freeze({}).ignored = true;

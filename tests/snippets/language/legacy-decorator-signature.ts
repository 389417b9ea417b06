import assert from "node:assert/strict";

function constant(_target: object, key: string, descriptor: PropertyDescriptor) {
  descriptor.value = () => key;
}

class Named {
  @constant method() {}
}

assert.equal(new Named().method(), "method");

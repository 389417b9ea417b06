import assert from "node:assert/strict";

const seen: string[] = [];
function note(_value: unknown, context: DecoratorContext) {
  seen.push(`${context.kind} ${String(context.name)}`);
}
function doubled(method: () => number) {
  return function (this: unknown) {
    return 2 * method.call(this);
  };
}
const plusOne = () => (initial: number) => initial + 1;
function bound(_method: unknown, context: ClassMethodDecoratorContext) {
  context.addInitializer(function () {
    this[context.name] = this[context.name].bind(this);
  });
}

// Names that the lowered code would like for itself.
const _initClass = "mine";
const _Counter = "mine too";

@note
class Counter {
  @note static shared = new Counter();
  @note @plusOne start = 1;
  @note accessor step = 5;
  @note @bound @doubled next() {
    return this.start + this.step;
  }
}

const { next } = new Counter();
assert.equal(next(), 14);
assert.ok(Counter.shared instanceof Counter);
assert.deepEqual(seen, ["accessor step", "method next", "field shared", "field start", "class Counter"]);
assert.deepEqual([Counter.name, _initClass, _Counter], ["Counter", "mine", "mine too"]);

const tagged = (Class) =>
  class extends Class {
    tag = Class.name;
  };
@tagged
class Plain {
  static make() {
    return new Plain();
  }
}
assert.equal(Plain.make().tag, "Plain");

const Assigned =
  @note
  class {};
assert.equal(Assigned.name, "Assigned");

@((Class) => void Object.assign(Class, { global: true }))
class UsesGlobals {
  @note [Symbol.iterator]() {}
  static limit = Math.max(1, 2);
}
assert.deepEqual([seen.at(-1), UsesGlobals.global, UsesGlobals.limit], ["method Symbol(Symbol.iterator)", true, 2]);

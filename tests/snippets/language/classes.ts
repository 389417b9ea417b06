import assert from "node:assert/strict";

abstract class Base<T> {
  label = "base";
  kept = "base";
  constructor(protected readonly value: T) {}
  abstract describe(): string;
}

class Derived extends Base<number> {
  override label!: string;
  declare kept: string;
  accessor count = 1;
  constructor(
    value: number,
    public unit = "m",
  ) {
    super(value);
  }
  describe(): string;
  describe(prefix: string): string;
  describe(prefix = "") {
    return `${prefix}${this.value}${this.unit}`;
  }
}

const derived = new Derived(3);
assert.equal(derived.describe("~"), "~3m");
// A field is defined even without an initialiser, unless it is only declared.
assert.deepEqual({ ...derived }, { value: 3, label: undefined, kept: "base", unit: "m" });
derived.count++;
assert.equal(derived.count, 2);
assert.equal(typeof Object.getOwnPropertyDescriptor(Derived.prototype, "count")?.get, "function");

const wrap = <T>(item: T) => <{ item: T }>{ item };
assert.deepEqual(wrap<number>(1) satisfies object, { item: 1 });

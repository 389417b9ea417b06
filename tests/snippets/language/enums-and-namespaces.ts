import assert from "node:assert/strict";

// biome-ignore lint/correctness/noUnusedVariables: it is used through the second declaration
enum Level {
  Low,
  High = Low + 2,
  // biome-ignore lint/style/useLiteralEnumMembers: under test
  Computed = "four".length,
  Level = 9,
}
enum Level {
  Merged = 10,
}
assert.deepEqual([Level.High, Level[2], Level.Computed, Level.Level, Level.Merged], [2, "High", 4, 9, 10]);

// biome-ignore lint/suspicious/noConstEnum: under test
const enum Sign {
  Minus = -1,
}
assert.equal(Sign.Minus.toFixed(1), "-1.0");

namespace Shape {
  export let made = 0;
  export class Shape {
    id = ++made;
  }
  export namespace Units.Metric {
    export const name = "cm";
  }
}
import Metric = Shape.Units.Metric;

assert.deepEqual([new Shape.Shape().id, Shape.made, Shape.Shape.name, Metric.name], [1, 1, "Shape", "cm"]);

function greet() {
  return greet.word;
}
namespace greet {
  export const word = "hello";
}
assert.equal(greet(), "hello");

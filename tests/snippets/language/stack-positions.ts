import assert from "node:assert/strict";

enum Shifts {
  Every,
  Later,
  Line,
}

function thrownAt(action: () => unknown) {
  try {
    action();
  } catch (error) {
    return error.stack.match(/:(\d+:\d+)\)?$/m)[1];
  }
}
const nothing = undefined as never;
const make = <T>(_: T) => nothing;

assert.deepEqual(
  [
    () => ["é😀", <never>nothing.field],
    () => nothing[Shifts.Line],
    () => make<string>("a")(),
    () => make(1)`text`,
    () => {
      throw new Error("here");
    },
  ].map(thrownAt),
  ["21:34", "22:18", "23:28", "24:18", "26:13"],
);

import assert from "node:assert";

// The verdicts are checked without the module under test.
function expect(method, verdict, actual, expected) {
  let passed = true;
  try {
    assert[method](actual, expected);
  } catch (error) {
    if (error.code !== "ERR_ASSERTION") throw error;
    passed = false;
  }
  if (passed !== verdict) throw new Error(`${method} gave ${passed}`, { cause: { actual, expected } });
}

function ring() {
  const node = {};
  return Object.assign(node, { next: { node } });
}

const cases = [
  // actual, expected, strict, loose, partial
  [{ a: [1, Number.NaN] }, { a: [1, Number.NaN] }, true, true, true],
  [{ a: 1 }, { a: "1" }, false, true, false],
  [[0], [-0], false, true, false],
  [{ a: 1, b: 2 }, { a: 1 }, false, false, true],
  [[1, 2, 3], [1, 3], false, false, true],
  [new Array(1), [undefined], false, false, false],
  [Object.create(null), {}, false, true, true],
  [{ [Symbol.iterator]: 1 }, {}, false, true, true],
  [ring(), ring(), true, true, true],
  [new Set([{ a: 1 }, { b: 2 }, 3]), new Set([3, { b: 2 }, { a: 1 }]), true, true, true],
  [new Set([{}, {}]), new Set([{}, []]), false, false, false],
  [new Map([[{}, 1]]), new Map([[{}, 2]]), false, false, false],
  [new Date(1), new Date(2), false, false, false],
  [new Error("a", { cause: 1 }), new Error("a"), false, false, true],
  [Buffer.of(1), Uint8Array.of(1), false, true, true],
  [new URL("http://a"), new URL("http://b"), false, false, false],
  [new WeakMap(), new WeakMap(), false, false, false],
];
for (const [actual, expected, strict, loose, partial] of cases) {
  expect("deepStrictEqual", strict, actual, expected);
  expect("notDeepStrictEqual", !strict, actual, expected);
  expect("deepEqual", loose, actual, expected);
  expect("partialDeepStrictEqual", partial, actual, expected);
}
expect("strictEqual", false, 1, "1");
expect("equal", true, 1, "1");
expect("match", false, "a", /b/);
expect("throws", false, () => {}, Error);
expect("throws", false, () => JSON.parse("{"), TypeError);
expect("throws", false, () => JSON.parse("{"), { name: "TypeError" });
expect("throws", true, () => JSON.parse("{"), { name: /^Syntax/ });

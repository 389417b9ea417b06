import assert from "node:assert/strict";

const steps: unknown[] = [];
async function* numbers() {
  yield* [1, 2];
}
for await (const number of numbers()) steps.push(number);

{
  using _first = { [Symbol.dispose]: () => steps.push("first") };
  await using _second = { [Symbol.asyncDispose]: async () => void steps.push("second") };
  steps.push(await (Promise.resolve(3) as Promise<number>));
}
assert.deepEqual(steps, [1, 2, 3, "second", "first"]);

await using last = { open: true, async [Symbol.asyncDispose]() {} };
assert.ok(last.open);

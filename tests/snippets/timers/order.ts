import assert from "node:assert/strict";

const seen = [];
await new Promise((done) => {
  setImmediate(() => {
    setTimeout(() => {
      seen.push("timeout");
      done();
    }, 20);
    setImmediate(() => {
      seen.push("first immediate");
      process.nextTick(() => seen.push("its tick"));
    });
    setImmediate(() => seen.push("second immediate"));
    clearImmediate(setImmediate(() => seen.push("cleared")));
    queueMicrotask(() => seen.push("microtask"));
    process.nextTick(() => seen.push("tick"));
  });
});
assert.deepEqual(seen.slice(0, 2), ["tick", "microtask"]);
assert.deepEqual(
  seen.slice(2).filter((name) => name !== "timeout"),
  ["first immediate", "its tick", "second immediate"],
);

const rounds = await new Promise((done) => {
  let count = 0;
  setInterval(
    function (step) {
      count += step;
      if (count < 6) return;
      clearInterval(+this);
      done(count);
    },
    1,
    2,
  );
});
assert.equal(rounds, 6);

const idle = setTimeout(() => assert.fail("an unreferenced timer kept the run going"), 30_000).unref();
assert.equal(idle.hasRef(), false);
assert.throws(() => setTimeout("code"), { code: "ERR_INVALID_ARG_TYPE" });

const warnings = [];
process.on("warning", ({ name }) => warnings.push(name));
const fired = [];
for (const delay of [1.9, -1, Number.NaN, -2]) setTimeout(() => fired.push(delay), delay);
await new Promise((done) => setTimeout(done, 5));
assert.deepEqual(fired, [1.9, -1, Number.NaN, -2]);
assert.deepEqual(warnings, ["TimeoutNegativeWarning", "TimeoutNaNWarning"]);

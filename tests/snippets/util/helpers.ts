import assert from "node:assert/strict";
import util from "node:util";

const halve = util.promisify((value, done) => (value % 2 ? done(new Error("odd")) : done(null, value / 2)));
assert.equal(await halve(4), 2);
await assert.rejects(halve(3), /odd/);
await assert.rejects(util.promisify(util.callbackify(() => Promise.reject(0)))(), {
  code: "ERR_FALSY_VALUE_REJECTION",
});

const styled = util.styleText(["bold", "#f00"], "a", { validateStream: false });
assert.equal(styled, "\x1b[1m\x1b[38;2;255;0;0ma\x1b[39m\x1b[22m");
assert.equal(util.stripVTControlCharacters(styled), "a");
assert.equal(util.diff("abc", "axc").join(" "), "0,a 1,b -1,x 0,c");
assert.deepEqual(
  [util.getSystemErrorName(-2), util.getSystemErrorMessage(-2)],
  ["ENOENT", "no such file or directory"],
);
assert.equal(util.types.isUint8Array({ [Symbol.toStringTag]: "Uint8Array" }), false);

function caller() {
  return util.getCallSites(1)[0].functionName;
}
assert.equal(caller(), "caller");

const controller = new AbortController();
const aborted = util.aborted(controller.signal, controller);
controller.abort();
assert.equal((await aborted).type, "abort");

const debounced = util.debounce((value) => value, 1);
assert.deepEqual(await Promise.all([debounced(1), debounced(2)]), [2, 2]);
const throttled = util.throttle((value) => value, 1, 5, { maxPending: 1 });
const calls = [throttled(1), throttled(2), throttled(3).catch((error) => error.code)];
assert.deepEqual(await Promise.all(calls), [1, 2, "ERR_THROTTLED"]);

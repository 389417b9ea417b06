import assert from "node:assert/strict";

const throwSoon = (message) =>
  setImmediate(() => {
    throw new Error(message);
  });

throwSoon("heard");
assert.equal((await new Promise((resolve) => process.once("uncaughtException", resolve))).message, "heard");

throwSoon("captured");
assert.equal(
  (await new Promise((resolve) => process.setUncaughtExceptionCaptureCallback(resolve))).message,
  "captured",
);
process.setUncaughtExceptionCaptureCallback(null);

const late = Promise.reject("nobody waits");
assert.equal(await new Promise((resolve) => process.once("unhandledRejection", resolve)), "nobody waits");
late.catch(() => {});
assert.ok(await new Promise((resolve) => process.once("rejectionHandled", (promise) => resolve(promise === late))));

import assert from "node:assert/strict";
import { AsyncLocalStorage, AsyncResource, createHook } from "node:async_hooks";
import { execFile } from "node:child_process";

const storage = new AsyncLocalStorage({ defaultValue: "none" });
const hops = [
  (next) => setTimeout(next, 1),
  setImmediate,
  process.nextTick,
  queueMicrotask,
  (next) => fs.stat(".", next),
  (next) => execFile("true", next),
];
const afterHop = (hop) => new Promise((resolve) => hop(() => resolve(storage.getStore())));
const stores = await Promise.all(hops.map((hop, index) => storage.run(index, afterHop, hop)));
assert.deepEqual(stores, [...hops.keys()]);
assert.equal(storage.getStore(), "none");

const bound = storage.run("kept", () => AsyncResource.bind(() => storage.getStore()));
assert.equal(storage.run("other", bound), "kept");
if (inIsolate()) {
  assert.throws(() => createHook({ init() {} }).enable(), { code: "ERR_NOT_SUPPORTED", message: /AsyncLocalStorage/ });
}

const [running, entering] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
running.run(1, () => entering.enterWith(2));
assert.deepEqual([running.getStore(), entering.getStore()], [undefined, 2]);

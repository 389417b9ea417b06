import assert from "node:assert/strict";
import { builtinModules } from "node:module";
import { isMainThread, parentPort, Worker } from "node:worker_threads";

for (const name of builtinModules) {
  const exports = require(name);
  assert.ok(Object.keys(exports).length > 0, name);
  assert.equal((await import(name)).default, exports, name);
}

assert.deepEqual([isMainThread, parentPort, require("node:cluster").isPrimary], [true, null, true]);
assert.deepEqual([require("node:inspector").url(), require("node:sea").isSea()], [undefined, false]);
assert.equal(require("node:worker_threads").noSuchMember, undefined);

const uses = {
  "worker_threads.Worker": () => new (class extends Worker {})("x.js"),
  "sqlite.DatabaseSync": () => new (require("node:sqlite").DatabaseSync)(":memory:"),
  "http2.connect": () => require("node:http2").connect(),
  "test.test": () => require("node:test")("name", () => {}),
  "dgram.createSocket": () => require("node:dgram").createSocket("udp4"),
  "cluster.fork": () => require("node:cluster").fork(),
};
if (inIsolate()) {
  for (const [name, use] of Object.entries(uses)) {
    assert.throws(use, {
      code: "ERR_NOT_SUPPORTED",
      message: new RegExp(`^${name} is not supported in pi-run-code; \\w+`),
    });
  }
}

import assert from "node:assert/strict";
import EventEmitter, { errorMonitor, once } from "node:events";

function Legacy() {
  EventEmitter.call(this);
}
Object.setPrototypeOf(Legacy.prototype, EventEmitter.prototype);
const emitter = new Legacy();
const seen = [];
const last = (value) => seen.push(`last ${value}`);
emitter.on("job", last).prependOnceListener("job", (value) => seen.push(`first ${value}`));
assert.equal(emitter._events.job.length, 2);
emitter.emit("job", 1);
emitter.emit("job", 2);
assert.deepEqual(seen, ["first 1", "last 1", "last 2"]);
assert.equal(emitter._events.job, last);
assert.equal(emitter.off("job", last).emit("job"), false);

const monitored = [];
emitter.on(errorMonitor, (error) => monitored.push(error));
assert.throws(() => emitter.emit("error", 7), { code: "ERR_UNHANDLED_ERROR", message: "Unhandled error. (7)" });
assert.deepEqual(monitored, [7]);
assert.throws(() => emitter.on("job", 1), { code: "ERR_INVALID_ARG_TYPE" });

const capturing = new EventEmitter({ captureRejections: true });
capturing.on("job", () => Promise.reject(new Error("late"))).emit("job");
assert.equal((await once(capturing, "error"))[0].message, "late");

new EventEmitter().setMaxListeners(1).on("job", last).on("job", last);
assert.equal((await once(process, "warning"))[0].name, "MaxListenersExceededWarning");

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import events, { EventEmitter, EventEmitterAsyncResource, on, once } from "node:events";

const emitter = new EventEmitter();
const flow = [];
Object.assign(emitter, { pause: () => flow.push("pause"), resume: () => flow.push("resume") });
const items = on(emitter, "item", { close: ["end"], highWaterMark: 1 });
emitter.emit("item", 1);
emitter.emit("item", 2, 3);
assert.deepEqual([(await items.next()).value, (await items.next()).value], [[1], [2, 3]]);
assert.deepEqual(flow, ["pause", "resume"]);
emitter.emit("end");
assert.equal((await items.next()).done, true);

const controller = new AbortController();
controller.signal.addEventListener("abort", (event) => event.stopImmediatePropagation());
const waiting = once(emitter, "never", { signal: controller.signal });
assert.equal(events.getEventListeners(controller.signal, "abort").length, 2);
controller.abort("why");
await assert.rejects(waiting, { code: "ABORT_ERR", cause: "why" });
assert.deepEqual(emitter.eventNames(), []);

const target = new EventTarget();
events.setMaxListeners(3, target);
assert.equal(events.getMaxListeners(target), 3);
const ping = once(target, "ping");
target.dispatchEvent(new Event("ping"));
assert.equal((await ping)[0].type, "ping");

const storage = new AsyncLocalStorage();
const bound = storage.run("made here", () => new EventEmitterAsyncResource({ name: "Job" }));
bound.on("job", () => flow.push(storage.getStore())).emit("job");
assert.equal(flow.at(-1), "made here");

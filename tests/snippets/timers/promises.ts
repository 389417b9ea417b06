import assert from "node:assert/strict";
import timers from "node:timers/promises";
import { promisify } from "node:util";

assert.equal(await timers.setTimeout(1, "late"), "late");
assert.equal(await promisify(setImmediate)("soon"), "soon");

const controller = new AbortController();
const waiting = timers.setTimeout(30_000, null, { signal: controller.signal });
controller.abort();
assert.equal(controller.signal.reason.message, "This operation was aborted");
await assert.rejects(waiting, { name: "AbortError", code: "ABORT_ERR", cause: controller.signal.reason });

const beats = [];
for await (const beat of timers.setInterval(1, "beat")) if (beats.push(beat) === 2) break;
assert.deepEqual(beats, ["beat", "beat"]);
assert.ok(!process.getActiveResourcesInfo().includes("Timeout"));

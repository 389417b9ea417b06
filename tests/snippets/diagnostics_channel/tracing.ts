import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import diagnostics from "node:diagnostics_channel";

const seen = [];
const hear = (message, name) => seen.push([name, message]);
diagnostics.subscribe("plain", hear);
diagnostics.channel("plain").publish(1);
assert.deepEqual([diagnostics.unsubscribe("plain", hear), diagnostics.hasSubscribers("plain")], [true, false]);
assert.deepEqual(seen.splice(0), [["plain", 1]]);

const tracing = diagnostics.tracingChannel("job");
const events = ["start", "end", "asyncStart", "asyncEnd", "error"];
tracing.subscribe(Object.fromEntries(events.map((event) => [event, () => seen.push(event)])));
const storage = new AsyncLocalStorage();
tracing.start.bindStore(storage, ({ id }) => id);

const context = { id: 7 };
await tracing.tracePromise(() => sleep(1).then(() => storage.getStore()), context);
assert.deepEqual([context.result, storage.getStore()], [7, undefined]);
assert.deepEqual(seen.splice(0), ["start", "end", "asyncStart", "asyncEnd"]);

assert.throws(() => tracing.traceSync(JSON.parse, {}, null, "{"), SyntaxError);
assert.deepEqual(seen.splice(0), ["start", "error", "end"]);

const failure = await new Promise((resolve) => tracing.traceCallback(fs.stat, -1, {}, null, "missing", resolve));
assert.equal(failure.code, "ENOENT");
assert.deepEqual(seen, ["start", "end", "error", "asyncStart", "asyncEnd"]);

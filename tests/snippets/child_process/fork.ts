import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";

fs.writeFileSync("echo.cjs", "process.on('message', (got) => process.send({ got, args: process.argv.slice(2) }));");

const json = fork("echo.cjs", ["a b"]);
// Larger than one read, with characters that a read can cut in two.
const text = "é😀".repeat(100_000);
json.send({ text, when: new Date(0) });
assert.deepEqual((await once(json, "message"))[0], { got: { text, when: "1970-01-01T00:00:00.000Z" }, args: ["a b"] });
assert.throws(() => json.send(undefined), { code: "ERR_MISSING_ARGS" });
const closed = once(json, "close");
json.disconnect();
assert.deepEqual(await once(json, "exit"), [0, null]);
// Node never emits `close` once the parent has disconnected.
if (inIsolate()) assert.deepEqual(await closed, [0, null]);
assert.equal((await new Promise((resolve) => json.send("late", resolve))).code, "ERR_IPC_CHANNEL_CLOSED");

const advanced = fork("echo.cjs", { serialization: "advanced" });
const value = new Map([[1n, [Buffer.alloc(200_000, 1), new Float64Array([0.5]), /x/g]]]);
advanced.send(value);
assert.deepEqual((await once(advanced, "message"))[0].got, value);
advanced.kill();
assert.deepEqual(await once(advanced, "close"), [null, "SIGTERM"]);
assert.equal(advanced.connected, false);

// Messages wait for a listener, but in Node only while the channel is open.
fs.writeFileSync("early.cjs", "process.send(1); process.send(2); console.log('out'); process.on('message', () => {});");
const early = fork("early.cjs", { silent: true });
assert.equal(String(await once(early.stdout, "data")), "out\n");
const kept = [];
await new Promise((done) => early.on("message", (message) => kept.push(message) === 2 && done()));
assert.deepEqual(kept, [1, 2]);
early.disconnect();

assert.throws(() => fork("echo.cjs", { stdio: ["pipe"] }), { code: "ERR_CHILD_PROCESS_IPC_REQUIRED" });

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";

$.quiet = true;
const ending = (script) => {
  const { status, signal } = spawnSync("sh", ["-c", script]);
  return [status, signal];
};
for (const code of [0, 1, 42, 127, 137, 255]) assert.deepEqual(ending(`exit ${code}`), [code, null]);
for (const name of ["KILL", "TERM", "HUP"]) assert.deepEqual(ending(`kill -${name} $$`), [null, `SIG${name}`]);

async function started(script) {
  const child = spawn("sh", ["-c", script]);
  await once(child.stdout, "data");
  return child;
}
for (const signal of ["SIGTERM", "SIGINT", "SIGKILL"]) {
  const child = await started("echo up; exec sleep 100");
  assert.equal(child.kill(signal), true);
  assert.deepEqual(await once(child, "close"), [null, signal]);
}
const polite = await started("trap 'exit 3' TERM; echo up; while :; do sleep 0.1; done");
polite.kill();
assert.deepEqual(await once(polite, "close"), [3, null]);

// One whose output nobody reads can still be ended, and one whose reader has gone is.
const blocked = await started("exec yes");
blocked.stdout.pause();
await sleep(200);
blocked.kill("SIGKILL");
assert.deepEqual(await once(blocked, "exit"), [null, "SIGKILL"]);
blocked.stdout.destroy();
const unread = await started("exec yes");
unread.stdout.destroy();
await once(unread, "exit");

assert.equal(spawnSync("sleep", ["100"], { timeout: 100 }).error.code, "ETIMEDOUT");
// The children hold the output, so this ends only if they do.
const tree = $`sleep 100 & (sleep 100 & wait) & echo up; wait`.nothrow();
await once(tree.stdout, "data");
await tree.kill();
assert.equal((await tree).signal, "SIGTERM");
assert.equal((await $({ timeout: "200ms", nothrow: true })`exec sleep 100`).signal, "SIGTERM");

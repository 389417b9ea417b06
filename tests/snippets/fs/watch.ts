import assert from "node:assert/strict";
import { on, once } from "node:events";
import fs from "node:fs";
import fsp from "node:fs/promises";

fs.mkdirSync("dir/sub", { recursive: true });

const watcher = fs.watch("dir");
const changes = on(watcher, "change");
fs.writeFileSync("dir/new", "x");
assert.deepEqual((await changes.next()).value, ["rename", "new"]);
assert.deepEqual((await changes.next()).value, ["change", "new"]);
watcher.close();
await once(watcher, "close");

const deep = fs.watch("dir", { recursive: true, ignore: "*.log" });
const first = once(deep, "change");
fs.writeFileSync("dir/skipped.log", "x");
fs.writeFileSync("dir/sub/file", "x");
assert.deepEqual(await first, ["rename", "sub/file"]);
deep.close();

const controller = new AbortController();
const iterator = fsp.watch("dir/new", { signal: controller.signal });
const next = iterator.next();
fs.chmodSync("dir/new", 0o600);
assert.deepEqual({ ...(await next).value }, { eventType: "change", filename: "new" });
controller.abort();
await assert.rejects(iterator.next(), { name: "AbortError" });

assert.throws(() => fs.watch("none"), { code: "ENOENT", syscall: "watch" });

const sizes = await new Promise((resolve) => {
  fs.watchFile("late", { interval: 5 }, (current, previous) => {
    if (current.size > 0) resolve([previous.size, current.size]);
    else fs.writeFileSync("late", "abc");
  });
});
assert.deepEqual(sizes, [0, 3]);
fs.unwatchFile("late");

// This one must not keep the run going.
void fs.watch("dir", { persistent: false }, assert.fail);

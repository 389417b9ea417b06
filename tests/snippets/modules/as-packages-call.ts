// Odd uses of Node that popular packages depend on.
import assert from "node:assert/strict";
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";

// execa hands its own options on to `spawn`.
const options = { maxBuffer: [1, 1, 1] };
assert.deepEqual(await once(spawn("true", options), "close"), [0, null]);
assert.throws(() => spawnSync("true", options), { code: "ERR_INVALID_ARG_TYPE" });
assert.throws(() => execFile("true", options), { code: "ERR_INVALID_ARG_TYPE" });

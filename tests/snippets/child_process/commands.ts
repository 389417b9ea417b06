import assert from "node:assert/strict";
import { exec, execFile, execFileSync, execSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";

assert.deepEqual(await promisify(execFile)("printf", ["%s", "$HOME"]), { stdout: "$HOME", stderr: "" });
await assert.rejects(promisify(exec)("echo out; echo err >&2; exit 3"), { code: 3, stdout: "out\n", stderr: "err\n" });
await assert.rejects(promisify(exec)("yes", { maxBuffer: 10 }), { code: "ERR_CHILD_PROCESS_STDIO_MAXBUFFER" });
await assert.rejects(promisify(execFile)("sleep", ["30"], { signal: AbortSignal.timeout(1) }), { name: "AbortError" });

assert.equal(execFileSync("cat", { input: "fed", encoding: "utf8" }), "fed");
assert.throws(() => execSync("exit 4"), { status: 4 });
assert.equal(spawnSync("sleep", ["30"], { timeout: 1 }).error.code, "ETIMEDOUT");
assert.throws(() => spawnSync("true", { timeout: "1" }), { code: "ERR_INVALID_ARG_TYPE" });
assert.equal((await once(spawn("no-such-program"), "error"))[0].code, "ENOENT");

const source = spawn("printf", ["b\\na\\n"]);
const sorter = spawn("sort", { stdio: [source.stdout, "pipe", "inherit"] });
assert.equal((await sorter.stdout.toArray()).join(""), "a\nb\n");

assert.ok(Buffer.isBuffer((await promisify(exec)("true", { encoding: undefined })).stdout));

const echo = spawn("cat");
assert.ok(echo.stdio.every((stream) => stream instanceof require("node:net").Socket));
await once(echo.stdout.setNoDelay().setTimeout(1), "timeout");
echo.stdin.write("abc");
echo.stdin.destroySoon();
assert.deepEqual([String(await echo.stdout.toArray()), echo.stdout.bytesRead, echo.stdin.bytesWritten], ["abc", 3, 3]);

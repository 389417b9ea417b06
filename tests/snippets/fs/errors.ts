import assert from "node:assert/strict";
import fs from "node:fs";
import fsp from "node:fs/promises";

fs.mkdirSync("dir");
fs.writeFileSync("dir/file", "x");

assert.throws(() => fs.readFileSync("none"), {
  message: "ENOENT: no such file or directory, open 'none'",
  errno: -2,
  code: "ENOENT",
  syscall: "open",
  path: "none",
});
await assert.rejects(fsp.rename("none", "other"), {
  message: "ENOENT: no such file or directory, rename 'none' -> 'other'",
  dest: "other",
});

const failures = [
  [() => fs.readFileSync(""), "ENOENT", "open"],
  [() => fs.readFileSync("dir"), "EISDIR", "read"],
  [() => fs.statSync("dir/file/"), "ENOTDIR", "stat"],
  [() => fs.readdirSync("dir/file"), "ENOTDIR", "scandir"],
  [() => fs.readlinkSync("dir"), "EINVAL", "readlink"],
  [() => fs.unlinkSync("dir"), "EISDIR", "unlink"],
  [() => fs.rmdirSync("dir"), "ENOTEMPTY", "rmdir"],
  [() => fs.rmSync("dir"), "ERR_FS_EISDIR", "rm"],
  [() => fs.mkdirSync("dir/file", { recursive: true }), "EEXIST", "mkdir"],
  [() => fs.copyFileSync("dir/file", "dir/file", fs.constants.COPYFILE_EXCL), "EEXIST", "copyfile"],
  [() => fs.accessSync("dir/file", fs.constants.X_OK), "EACCES", "access"],
  [() => fs.realpathSync("dir/none/x"), "ENOENT", "lstat"],
  [() => fs.realpathSync.native("none"), "ENOENT", "realpath"],
  [() => fs.closeSync(9999), "EBADF", "close"],
  [() => process.chdir("dir/file"), "ENOTDIR", "chdir"],
];
for (const [action, code, syscall] of failures) assert.throws(action, { code, syscall });

assert.throws(() => fs.statSync("a\0b"), { code: "ERR_INVALID_ARG_VALUE" });
assert.throws(() => fs.openSync("dir/file", "q"), { code: "ERR_INVALID_ARG_VALUE" });
assert.throws(() => fs.readFile("dir/file"), { code: "ERR_INVALID_ARG_TYPE", message: /"cb"/ });
// A bad argument is thrown by a callback form, and rejected by a promise form.
assert.throws(() => fs.stat(1, assert.fail), { code: "ERR_INVALID_ARG_TYPE" });
await assert.rejects(fsp.stat(1), { code: "ERR_INVALID_ARG_TYPE" });

assert.equal(fs.statSync("none", { throwIfNoEntry: false }), undefined);
assert.deepEqual([fs.existsSync("dir"), fs.existsSync("none"), fs.existsSync({})], [true, false, false]);

// Node's own asynchronous errors have no frames at all.
function namedCaller() {
  return fsp.readFile("none");
}
if (inIsolate()) await assert.rejects(namedCaller(), { stack: /namedCaller/ });

assert.throws(() => fs.cpSync("dir", "copy"), { code: "ERR_FS_EISDIR", message: /^Recursive option not enabled/ });

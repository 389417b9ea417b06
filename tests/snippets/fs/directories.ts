import assert from "node:assert/strict";
import fs from "node:fs";
import fsp from "node:fs/promises";
import path from "node:path";

assert.equal(fs.mkdirSync("tree/a/deep", { recursive: true }), "tree");
assert.equal(await fsp.mkdir("tree/a", { recursive: true }), undefined);
for (const file of ["tree/z.txt", "tree/a/b.txt", "tree/a/deep/c.js"]) fs.writeFileSync(file, file);
fs.symlinkSync("z.txt", "tree/link");
fs.symlinkSync(path.resolve("tree/a/deep"), "shortcut");

const everything = ["a", "link", "z.txt", "a/b.txt", "a/deep", "a/deep/c.js"];
assert.deepEqual(fs.readdirSync("tree", { recursive: true }), everything);
assert.deepEqual(
  fs.readdirSync("tree", { withFileTypes: true }).map((one) => [one.parentPath, one.isFile(), one.isSymbolicLink()]),
  [
    ["tree", false, false],
    ["tree", false, true],
    ["tree", true, false],
  ],
);

const dir = await fsp.opendir("tree", { recursive: true });
const seen = await Array.fromAsync(dir, (one) => path.relative("tree", path.join(one.parentPath, one.name)));
assert.deepEqual(seen.sort(), everything.toSorted());
assert.throws(() => dir.readSync(), { code: "ERR_DIR_CLOSED" });

assert.equal(fs.realpathSync.native("shortcut/.."), path.resolve("tree/a"));
assert.equal(fs.realpathSync("shortcut/.."), process.cwd());
assert.equal(fs.readFileSync("shortcut/../b.txt", "utf8"), "tree/a/b.txt");

fs.utimesSync("tree/z.txt", 1000, 2000);
await fsp.cp("tree", "new/copy", {
  recursive: true,
  preserveTimestamps: true,
  filter: async (source) => !source.endsWith(".js"),
});
assert.deepEqual(fs.readdirSync("new/copy", { recursive: true }), everything.slice(0, -1));
assert.equal(fs.statSync("new/copy/z.txt").mtimeMs, 2_000_000);
assert.equal(fs.readlinkSync("new/copy/link"), path.resolve("tree/z.txt"));
fs.cpSync("tree", "verbatim", { recursive: true, verbatimSymlinks: true });
assert.equal(fs.readlinkSync("verbatim/link"), "z.txt");
assert.throws(() => fs.cpSync("tree", "tree/a/in", { recursive: true }), { code: "ERR_FS_CP_EINVAL" });
assert.throws(() => fs.cpSync("tree", "other"), { code: "ERR_FS_EISDIR" });

fs.rmSync("shortcut", { recursive: true });
assert.ok(fs.existsSync("tree/a/deep/c.js"));
await fsp.rm("tree", { recursive: true });
await fsp.rm("tree", { force: true });
assert.ok(!fs.existsSync("tree"));

const temporary = fs.mkdtempDisposableSync("temp-");
assert.match(temporary.path, /^temp-\w{6}$/);
process.chdir("new");
assert.deepEqual(fs.readdirSync("."), ["copy"]);
temporary.remove();
assert.deepEqual(fs.readdirSync(".."), ["new", "verbatim"]);
assert.ok(fs.statfsSync(".").bsize > 0);

import assert from "node:assert/strict";
import { pipeline } from "node:stream/promises";

const failsWith = (code, action) => assert.throws(action, (error) => error.code === code || assert.fail(error), code);
$.quiet = true;

// Under Docker the first is a mount, and the second is the container's own.
for (const top of [".", os.tmpdir()]) {
  cd(fs.mkdtempSync(path.resolve(top, "files-")));
  const odd = '-it\'s a "name"\n$x é*';
  fs.writeFileSync(odd, "from fs");
  assert.equal((await $`cat ${`./${odd}`}`).stdout, "from fs");
  await $`mkdir dir; printf 'from sh' > dir/file; ln -s dir/file link; ln -s absent broken; ln -s loop loop; touch .dot`;
  assert.equal(await fs.readFile("link", "utf8"), "from sh");

  const kinds = fs.readdirSync(".", { withFileTypes: true }).map((e) => [e.name, e.isFile(), e.isSymbolicLink()]);
  assert.deepEqual(kinds, [
    [odd, true, false],
    [".dot", true, false],
    ["broken", false, true],
    ["dir", false, false],
    ["link", false, true],
    ["loop", false, true],
  ]);
  assert.deepEqual([fs.statSync("link").size, fs.lstatSync("link").size], [7, 8]);
  assert.equal(fs.readlinkSync("broken"), "absent");
  assert.equal(fs.realpathSync("link"), path.resolve("dir/file"));
  assert.ok(fs.statfsSync(".").blocks > 0);

  const large = Buffer.from(Array.from({ length: 1_200_000 }, (_, index) => index % 251));
  fs.writeFileSync("large", large);
  assert.ok(fs.readFileSync("large").equals(large));
  await pipeline(fs.createReadStream("large", { start: 1_000_000 }), fs.createWriteStream("tail", { mode: 0o444 }));
  assert.ok(fs.readFileSync("tail").equals(large.subarray(1_000_000)));
  assert.equal(fs.statSync("tail").mode & 0o777, 0o444);

  fs.writeFileSync("text", "one", { flag: "wx", mode: 0o700 });
  fs.appendFileSync("text", " two");
  const handle = await fs.promises.open("text", "r+");
  await handle.write("ONE", 0);
  await handle.truncate(6);
  await handle.sync();
  assert.equal(await handle.readFile("utf8"), "ONE tw");
  await handle.close();
  fs.copyFileSync("text", "copy");
  fs.copyFileSync("text", path.join(os.tmpdir(), "across"));
  for (const file of ["text", "copy", path.join(os.tmpdir(), "across")]) {
    assert.deepEqual([fs.statSync(file).mode & 0o777, fs.readFileSync(file, "utf8")], [0o700, "ONE tw"]);
  }
  fs.utimesSync("copy", 1000, 2000);
  assert.deepEqual([fs.statSync("copy").atimeMs, fs.statSync("copy").mtimeMs], [1_000_000, 2_000_000]);
  fs.linkSync("copy", "hard");
  fs.renameSync("hard", "dir/moved");
  assert.equal(fs.statSync("copy").nlink, 2);
  assert.equal(fs.mkdirSync("a/b/c", { recursive: true }), "a");
  assert.equal(fs.mkdirSync("a/b", { recursive: true }), undefined);
  assert.deepEqual(await glob("**/moved"), ["dir/moved"]);
  fs.writeFileSync("module.mjs", "export default 6 * 7");
  assert.equal((await import(path.resolve("module.mjs"))).default, 42);

  for (const [code, action] of [
    ["ENOENT", () => fs.readFileSync("absent")],
    ["ENOENT", () => fs.statSync("broken")],
    ["ENOENT", () => fs.writeFileSync("absent/file", "")],
    ["ENOENT", () => fs.openSync("absent", "r+")],
    ["ENOENT", () => fs.mkdirSync("absent/dir")],
    ["ENOENT", () => fs.readdirSync("absent")],
    ["ENOENT", () => fs.unlinkSync("absent")],
    ["ENOENT", () => fs.renameSync("absent", "other")],
    ["ENOENT", () => fs.chmodSync("absent", 0o600)],
    ["ENOENT", () => fs.utimesSync("absent", 1, 1)],
    ["ENOENT", () => fs.realpathSync.native("broken")],
    ["EEXIST", () => fs.mkdirSync("dir")],
    ["EEXIST", () => fs.mkdirSync("text", { recursive: true })],
    ["EEXIST", () => fs.writeFileSync("broken", "", { flag: "wx" })],
    ["EEXIST", () => fs.symlinkSync("x", "dir")],
    ["EEXIST", () => fs.symlinkSync("x", "broken")],
    ["EEXIST", () => fs.copyFileSync("text", "copy", fs.constants.COPYFILE_EXCL)],
    ["EISDIR", () => fs.readFileSync("dir")],
    ["EISDIR", () => fs.writeFileSync("dir", "")],
    ["EISDIR", () => fs.unlinkSync("dir")],
    ["EISDIR", () => fs.renameSync("text", "dir")],
    ["ENOTDIR", () => fs.readdirSync("text")],
    ["ENOTDIR", () => fs.statSync("text/beneath")],
    ["ENOTDIR", () => fs.rmdirSync("text")],
    ["ENOTDIR", () => fs.renameSync("dir", "text")],
    ["ENOTDIR", () => fs.mkdirSync("text/a/b", { recursive: true })],
    ["ENOTEMPTY", () => fs.rmdirSync("dir")],
    ["ENOTEMPTY", () => fs.renameSync("a", "dir")],
    ["EINVAL", () => fs.readlinkSync("text")],
    ["EINVAL", () => fs.renameSync("a", "a/b/in")],
    ["ELOOP", () => fs.readFileSync("loop")],
    ["ENAMETOOLONG", () => fs.writeFileSync("x".repeat(300), "")],
    ["EACCES", () => fs.accessSync("large", fs.constants.X_OK)],
    ["EBADF", () => fs.writeSync(fs.openSync("text", "r"), "x")],
  ]) {
    failsWith(code, action);
  }

  const here = process.cwd();
  cd("..");
  fs.rmSync(here, { recursive: true });
  assert.equal((await $`test -e ${here}`.nothrow()).exitCode, 1);
}

import assert from "node:assert/strict";
import path from "node:path";
import posix from "node:path/posix";
import win32 from "node:path/win32";

assert.equal(path, posix);
assert.equal(path.win32, win32);
assert.equal(path.join("a/", "", "../../b/./c/"), "../b/c/");
assert.equal(path.resolve("x", "../y/"), `${process.cwd()}/y`);
assert.equal(path.relative("/a/b/c", "/a/d"), "../../d");
assert.deepEqual(path.parse("/a/.b.tar.gz"), { root: "/", dir: "/a", base: ".b.tar.gz", ext: ".gz", name: ".b.tar" });
assert.equal(path.format({ dir: "a", name: "b", ext: "ts" }), "a/b.ts");
assert.deepEqual([path.dirname("a"), path.dirname("/a//"), path.basename("/a/b.ts/", ".ts")], [".", "/", "b"]);
assert.throws(() => path.join("a", 1), { code: "ERR_INVALID_ARG_TYPE" });
assert.equal(path.matchesGlob("src/a/b.ts", "src/**/*.{ts,js}"), true);
assert.equal(path.matchesGlob("src/a/b.ts", "src/*.ts"), false);

assert.equal(win32.resolve("C:\\a", "D:\\b", "..\\c"), "D:\\c");
assert.equal(win32.join("//server", "share", "../file"), "\\\\server\\share\\file");
assert.equal(win32.relative("C:\\A\\b", "c:\\a\\C"), "..\\C");
assert.equal(win32.normalize("upload/../C:/Windows"), ".\\C:\\Windows");
assert.equal(win32.toNamespacedPath("C:/a"), "\\\\?\\C:\\a");

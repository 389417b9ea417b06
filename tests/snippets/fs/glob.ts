import assert from "node:assert/strict";
import fs from "node:fs";
import fsp from "node:fs/promises";
import path from "node:path";

for (const file of ["src/a.ts", "src/b.js", "src/.hidden.ts", "src/lib/c.ts", "src/node_modules/p/d.ts", "top.md"]) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, "");
}
fs.symlinkSync("lib", "src/alias");
fs.symlinkSync("..", "src/lib/up");

const cases = [
  ["**/*.ts", {}, "src/a.ts src/lib/c.ts src/node_modules/p/d.ts"],
  ["src/*.{js,ts}", {}, "src/a.ts src/b.js"],
  [["*.md", "top.*", "src/.*"], {}, "src/.hidden.ts top.md"],
  ["./src/*/", {}, "src/lib src/node_modules"],
  ["lib/**", { cwd: "src" }, "lib lib/c.ts lib/up"],
  ["../*.md", { cwd: "src" }, "../top.md"],
  ["src/alias/*.ts", {}, "src/alias/c.ts"],
  ["**/*.ts", { exclude: (name) => name === "node_modules" }, "src/a.ts src/lib/c.ts"],
  ["**/*.ts", { exclude: ["**/node_modules/**", "src/a.ts"] }, "src/lib/c.ts"],
  [path.resolve("src/?.js"), {}, path.resolve("src/b.js")],
  ["none/**", {}, ""],
];
for (const [pattern, options, expected] of cases) {
  assert.equal(fs.globSync(pattern, options).sort().join(" "), expected);
  assert.equal((await Array.fromAsync(fsp.glob(pattern, options))).sort().join(" "), expected);
}

assert.ok(fs.globSync("**/c.ts", { followSymlinks: true }).includes("src/alias/c.ts"));
const [entry] = fs.globSync("lib/*.ts", { cwd: "src", withFileTypes: true });
assert.deepEqual([entry.parentPath, entry.name, entry.isFile()], ["src/lib", "c.ts", true]);

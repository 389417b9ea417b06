import assert from "node:assert/strict";
import * as os from "node:os";
import path, { join } from "node:path";

const filename = join(process.cwd(), "snippet.ts");
assert.equal(require.main, module);
assert.deepEqual([module.id, module.filename, module.parent], [".", filename, null]);
assert.deepEqual([import.meta.main, import.meta.filename, import.meta.dirname], [true, filename, process.cwd()]);
assert.equal(import.meta.resolve("./x.js"), new URL("x.js", import.meta.url).href);
assert.equal(path, require("node:path"));
assert.deepEqual([os.default, os.EOL, Reflect.get(os, Symbol.toStringTag)], [require("node:os"), "\n", "Module"]);

require("node:fs").writeFileSync("near.mjs", "export default 'near';");
process.chdir("..");
// biome-ignore lint/security/noGlobalEval: what is tested
assert.equal((await eval("import('./near.mjs')")).default, "near");

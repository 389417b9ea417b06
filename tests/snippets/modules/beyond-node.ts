import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const require = createRequire(import.meta.url);
function write(files) {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(name), { recursive: true });
    fs.writeFileSync(name, typeof text === "string" ? text : JSON.stringify(text));
  }
}

// What Node refuses and a model expects, and the advice that our errors add.
write({
  "package.json": { type: "commonjs" },
  "tsconfig.json": '{ /* comment */ "compilerOptions": { "paths": { "@/*": ["./src/*"] } }, }',
  "src/color.ts":
    "export enum Color { Red, Green }\nexport function fail(): never {\n  type T = 1;\n  throw new Error('x');\n}",
  "src/config.ts": "export default 'ts';",
  "src/config.json": '"json"',
  "src/main.ts":
    "export { Color } from '@/color'; export { fail } from './color.js'; export { default as config } from './config';",
  "src/legacy.cts": "import os = require('node:os'); const eol: string = os.EOL; export = eol;",
  "src/view.tsx": "export const view = <b id='x' />;",
  "src/folder/index.mjs": "export default 'index';",
  "node_modules/react/jsx-runtime.js": "exports.jsx = (tag, props) => [tag, props];",
  "node_modules/@fast/hash/index.js": "module.exports = require('./build/hash.node');",
  "node_modules/@fast/hash/build/hash.node": "",
  "bad.js": "const a = 1;\nconst b = (;",
  "bad.ts": "const a = 1;\nconst b: number = (;",
  "mended.mjs": "import './bad-part.mjs'; export default 1;",
  "bad-part.mjs": "export {\n  1 }",
});
const main = await import("./src/main");
assert.deepEqual([main.Color[1], main.config], ["Green", "ts"]);
assert.equal(require("@/color").Color, main.Color);
assert.throws(main.fail, { stack: /src\/color\.ts:4:9\)/ });
assert.equal(require("./src/legacy.cjs"), "\n");
assert.deepEqual((await import("./src/view")).view, ["b", { id: "x" }]);
assert.equal((await import("./src/folder")).default, "index");
assert.equal((await import("./src/config.json")).default, "json");

assert.throws(() => require("./bad.js"), { name: "SyntaxError", stack: /bad\.js:2(:12)?\nconst b = \(;\n {11}\^/ });
// Node marks the column only with the caret.
if (inIsolate()) assert.throws(() => require("./bad.js"), { stack: /bad\.js:2:12\n/ });
assert.throws(() => require("./bad.ts"), { name: "SyntaxError", stack: /bad\.ts:2:20\n/ });
const unparsed = await import("./mended.mjs").catch((error) => error);
assert.equal(unparsed.name, "SyntaxError");
assert.match(unparsed.stack, /bad-part\.mjs:2:3\n/);
assert.doesNotMatch(unparsed.stack, /snippet\.ts:1:/);
write({ "mended.mjs": "export default 2;" });
assert.equal((await import("./mended.mjs")).default, 2);

write({
  "probes.mjs": "import { Worker, MessagePort } from 'node:worker_threads'; export default [Worker, MessagePort];",
});
const probed = (await import("./probes.mjs")).default;
assert.deepEqual([typeof probed[0], typeof probed[1]], ["function", "function"]);

if (inIsolate()) {
  assert.throws(
    () => require("@fast/hash"),
    /'@fast\/hash' needs the native addon .* cannot load in pi-run-code.s isolate/,
  );
}
assert.throws(() => require("@not/here/sub"), /`npm install @not\/here`/);
await assert.rejects(import("not-here"), /"packages": \{"not-here": "\*"\} in \.pi\/pi-run-code\.json/);
assert.throws(
  () => require("react/absent"),
  (error) => !error.message.includes("npm install"),
);
assert.throws(() => require("src/color"), /Did you mean ".\/src\/color"/);

write({ "tsconfig.json": { extends: "@not/installed" }, "node_modules/plain/index.js": "module.exports = 1;" });
assert.equal(require("plain"), 1);
write({ "node_modules/zx/index.js": "throw new Error('the installed one');" });
assert.equal(require("zx").$, (await import("zx")).$);

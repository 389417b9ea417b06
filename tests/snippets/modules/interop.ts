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

globalThis.order = [];
write({
  "named.mjs": "export let n = 1; export const bump = () => n++;",
  "default.mjs": "export default 'main'; export let n = 1; export const bump = () => n++;",
  "replaced.mjs": "const f = () => 'called'; export { f as 'module.exports' };",
  "async.mjs": "import './awaits.mjs'; export const done = true;",
  "awaits.mjs": "await 1;",
  "throws.mjs": "throw new RangeError('no');",
  "first.mjs": "order.push('first');",
  "second.cjs": "order.push('second'); module.exports = require('./inner.cjs');",
  "inner.cjs": "exports.inner = 1; exports['com' + 'puted'] = 2;",
  "third.mjs":
    "import './first.mjs'; import all, { inner } from './second.cjs'; order.push('third', inner, all.computed);",
  "unknown-name.mjs": "import { computed } from './second.cjs';",
  "unknown-esm-name.mjs": "\nimport { absent } from './named.mjs';",
  "compiled.cjs": "Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 'inner default';",
  "cycle-a.mjs": "import './cycle-b.cjs';",
  "cycle-b.cjs": "require('./cycle-a.mjs');",
  "cycle-c.cjs": "require('./cycle-d.mjs');",
  "cycle-d.mjs": "import './cycle-c.cjs';",
  "cycle-e.mjs": "import './cycle-f.cjs';",
  "cycle-f.cjs": "require('./cycle-g.mjs');",
  "cycle-g.mjs": "import './cycle-e.mjs';",
});
assert.equal(require("./named.mjs"), await import("./named.mjs"));
const marked = require("./default.mjs");
marked.bump();
assert.deepEqual([marked.__esModule, marked.default, marked.n], [true, "main", 2]);
assert.equal("__esModule" in (await import("./default.mjs")), false);
assert.equal(require("./replaced.mjs")(), "called");
assert.throws(() => require("./async.mjs"), { code: "ERR_REQUIRE_ASYNC_MODULE" });
assert.equal((await import("./async.mjs")).done, true);
assert.throws(() => require("./throws.mjs"), RangeError);

await import("./third.mjs");
assert.deepEqual(order, ["first", "second", "third", 1, 2]);
assert.deepEqual(Object.keys(await import("./second.cjs")), ["default", "inner", "module.exports"]);
const compiled = await import("./compiled.cjs");
assert.deepEqual([compiled.default.default, compiled.__esModule], ["inner default", true]);
await assert.rejects(import("./unknown-name.mjs"), {
  name: "SyntaxError",
  message: /^Named export 'computed' not found/,
});
await assert.rejects(import("./unknown-esm-name.mjs"), {
  message: "The requested module './named.mjs' does not provide an export named 'absent'",
  stack: /unknown-esm-name\.mjs:2/,
});

await assert.rejects(import("./cycle-a.mjs"), { code: "ERR_REQUIRE_CYCLE_MODULE" });
assert.throws(() => require("./cycle-c.cjs"), { code: "ERR_REQUIRE_CYCLE_MODULE" });
await assert.rejects(import("./cycle-e.mjs"), { code: "ERR_REQUIRE_CYCLE_MODULE" });

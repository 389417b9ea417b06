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

write({
  "a.js":
    "exports.early = 1; exports.seenByB = require('./b').sawOfA; exports.late = 2; exports.self = this === exports;",
  "b.js": "exports.sawOfA = Object.keys(require('./a')); exports.parent = module.parent.filename;",
  "marked.js": "#!/usr/bin/env node\nmodule.exports = [__filename, __dirname]; return; throw 1;",
  "data.json": '\ufeff{"n": 1}',
  "broken.json": "{",
  "folder/package.json": { main: "lib/entry" },
  "folder/lib/entry.js": "module.exports = 'entry';",
  "throws.js": "globalThis.tries = (globalThis.tries ?? 0) + 1; throw new RangeError('no');",
  "odd?dir/x#y.js": "module.exports = 'odd';",
});
assert.deepEqual(require("./a"), { early: 1, seenByB: ["early"], late: 2, self: true });
assert.equal(require("./b.js").parent, path.resolve("a.js"));
const a = require.cache[path.resolve("a.js")];
assert.deepEqual([a.loaded, a.children.map((child) => child.id)], [true, [path.resolve("b.js")]]);
assert.equal(a.paths[0], path.resolve("node_modules"));
assert.deepEqual(require("./marked"), [path.resolve("marked.js"), process.cwd()]);
assert.equal(require("./folder"), "entry");
assert.equal(require("./odd?dir/x#y.js"), "odd");
assert.equal(require("node:fs"), require("node:fs".slice(5)));

assert.equal(require("./data").n, 1);
write({ "data.json": { n: 2 } });
assert.equal(require("./data").n, 1);
delete require.cache[require.resolve("./data")];
assert.equal(require("./data").n, 2);
assert.throws(() => require("./broken.json"), { name: "SyntaxError", message: /broken\.json: / });

assert.throws(() => require("./throws"), RangeError);
assert.throws(() => require("./throws"), RangeError);
assert.equal(globalThis.tries, 2);

assert.throws(() => require("./later"), {
  code: "MODULE_NOT_FOUND",
  message: /^Cannot find module '.\/later'\nRequire stack:/,
});
write({ "later.js": "module.exports = 'now';" });
assert.equal(require("./later"), "now");
write({
  "writer.js": `try { require("./made"); } catch {}
    require("fs").writeFileSync(__dirname + "/made.js", "module.exports = 'made'");
    module.exports = require("./made");`,
});
assert.equal(require("./writer"), "made");

assert.throws(() => require("node:nope"), { code: "ERR_UNKNOWN_BUILTIN_MODULE" });
assert.throws(() => require(""), { code: "ERR_INVALID_ARG_VALUE" });
assert.throws(() => require(1), { code: "ERR_INVALID_ARG_TYPE" });
assert.throws(() => require("./a\0"), { code: /MODULE_NOT_FOUND|ERR_INVALID_ARG_VALUE/ });

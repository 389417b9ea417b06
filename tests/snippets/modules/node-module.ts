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

const Module = require("node:module");
write({
  "greeting.txt": "hello",
  "wrapped.js": "module.exports = injected;",
  "extra/plugin/index.js": "module.exports = 'plugin';",
  "pushes.js": "module.paths.push(__dirname + '/extra'); module.exports = require('plugin');",
  "node_modules/dep/package.json": { main: "lib/main.js" },
  "node_modules/dep/lib/main.js": "",
});
assert.deepEqual(
  [Module.isBuiltin("fs"), Module.isBuiltin("test"), Module.isBuiltin("node:test")],
  [true, false, true],
);
assert.ok(Module.builtinModules.includes("fs/promises"));
assert.deepEqual(Module._nodeModulePaths("/a/node_modules/b"), [
  "/a/node_modules/b/node_modules",
  "/a/node_modules",
  "/node_modules",
]);
assert.equal(require.resolve.paths("fs"), null);
assert.equal(Module._findPath("plugin", [path.resolve("extra")]), path.resolve("extra/plugin/index.js"));
assert.equal(require("./pushes"), "plugin");
assert.equal(Module.findPackageJSON("dep", import.meta.url), path.resolve("node_modules/dep/package.json"));
assert.throws(() => createRequire("relative.js"), { code: "ERR_INVALID_ARG_VALUE" });
assert.match(Module.stripTypeScriptTypes("const a: number = 1;"), /const a\s*= 1/);

require.extensions[".txt"] = (module, filename) => {
  module.exports = fs.readFileSync(filename, "utf8");
};
assert.equal(require("./greeting"), "hello");

const { _resolveFilename, wrapper } = Module;
Module._resolveFilename = (request, ...rest) => _resolveFilename(request === "alias" ? "./greeting" : request, ...rest);
assert.equal(require("alias"), "hello");
Module._resolveFilename = _resolveFilename;
Module.wrapper = [`${wrapper[0]}const injected = 5;`, wrapper[1]];
assert.equal(require("./wrapped"), 5);
Module.wrapper = wrapper;

const inMemory = new Module("memory");
inMemory._compile("exports.name = require('path').basename(__filename);", path.resolve("memory.js"));
assert.deepEqual(inMemory.exports, { name: "memory.js" });

const hooks = Module.registerHooks({
  resolve: (specifier, context, next) =>
    specifier === "virtual" ? { url: "virtual:x", shortCircuit: true } : next(specifier, context),
  load: (url, context, next) =>
    url === "virtual:x" ? { format: "module", source: "export const x = 1", shortCircuit: true } : next(url, context),
});
assert.deepEqual([(await import("virtual")).x, require("virtual").x], [1, 1]);
hooks.deregister();
await assert.rejects(import("virtual"), { code: "ERR_MODULE_NOT_FOUND" });

const os = await import("node:os");
require("node:os").hostname = () => "patched";
Module.syncBuiltinESMExports();
assert.equal(os.hostname(), "patched");

const map = new Module.SourceMap({ version: 3, sources: ["a.ts"], names: [], mappings: "AAAA;AACA,IAAM" });
assert.deepEqual([map.findEntry(1, 5).originalColumn, map.findOrigin(2, 6).lineNumber], [6, 2]);

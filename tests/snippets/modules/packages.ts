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
  "app/package.json": {
    name: "app",
    type: "module",
    exports: "./self.js",
    imports: { "#lib/*": "./lib/*.js", "#dual": "dual" },
  },
  "app/self.js": "export default 'self';",
  "app/lib/x.js": "export default 'x';",
  "node_modules/dual/package.json": {
    exports: {
      ".": { browser: "./no.js", import: "./esm.mjs", require: "./cjs.js" },
      "./parts/*": "./dist/*.js",
      "./parts/private": null,
      "./escapes": "../outside.js",
    },
  },
  "node_modules/dual/esm.mjs": "export default 'esm';",
  "node_modules/dual/cjs.js": "module.exports = 'cjs';",
  "node_modules/dual/dist/a/b.js": "module.exports = 'a/b';",
  "node_modules/bare/index.js": "module.exports = typeof module;",
  "node_modules/broken/package.json": "{",
  "node_modules/.pnpm/linked@1/node_modules/linked/index.js": "module.exports = [__dirname, require('peer')];",
  "node_modules/.pnpm/linked@1/node_modules/peer/index.js": "module.exports = 'peer';",
  "elsewhere/node_modules/far/index.js": "",
});
fs.symlinkSync(".pnpm/linked@1/node_modules/linked", "node_modules/linked");

assert.deepEqual([require("dual"), (await import("dual")).default], ["cjs", "esm"]);
assert.equal(require("dual/parts/a/b"), "a/b");
assert.equal(require("bare"), "object");
assert.deepEqual(require("linked"), [path.resolve("node_modules/.pnpm/linked@1/node_modules/linked"), "peer"]);
assert.equal(
  require.resolve("far", { paths: ["elsewhere/deep"] }),
  path.resolve("elsewhere/node_modules/far/index.js"),
);
write({
  "app/uses.js":
    "import self from 'app'; import x from '#lib/x'; import dual from '#dual'; export default [self, x, dual];",
});
assert.deepEqual((await import("./app/uses.js")).default, ["self", "x", "esm"]);

assert.throws(() => require("dual/parts/private"), {
  code: "ERR_PACKAGE_PATH_NOT_EXPORTED",
  message: /^Package subpath '.\/parts\/private' is not defined by "exports" in .*dual\/package.json/,
});
assert.throws(() => require("dual/escapes"), { code: "ERR_INVALID_PACKAGE_TARGET" });
assert.throws(() => require("broken"), { code: "ERR_INVALID_PACKAGE_CONFIG" });
await assert.rejects(import("data:text/javascript,import 'dual'"), { code: "ERR_UNSUPPORTED_RESOLVE_REQUEST" });
write({ "app/undefined-import.js": "import '#nope';" });
await assert.rejects(import("./app/undefined-import.js"), {
  name: "TypeError",
  code: "ERR_PACKAGE_IMPORT_NOT_DEFINED",
});

assert.throws(() => require("@new/pkg"), { code: "MODULE_NOT_FOUND" });
await assert.rejects(import("@new/pkg/sub.js"), {
  code: "ERR_MODULE_NOT_FOUND",
  message: /^Cannot find package '@new\/pkg' imported/,
});
write({ "node_modules/@new/pkg/index.js": "module.exports = 'installed';" });
assert.equal(require("@new/pkg"), "installed");

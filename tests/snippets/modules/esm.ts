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
  "counter.mjs": "export let count = 0; export const add = () => count++; export const meta = import.meta;",
  "slow.mjs": "export default await new Promise((resolve) => setTimeout(resolve, 5, 'slow'));",
  "ping.mjs":
    "import { pong } from './pong.mjs'; export function ping() { return 'ping'; } export const both = pong();",
  "pong.mjs": "import { ping } from './ping.mjs'; export const pong = () => ping() + 'pong';",
  "detected.js": "export const kind = 'esm';",
  "awaits.js": "globalThis.awaited = await 3;",
  "with space.mjs": "export default import.meta.url;",
  "data.json": { n: 1 },
  "throws.mjs": "throw new RangeError('no');",
  "nested/loader.cjs": "exports.load = () => import('./leaf.mjs');",
  "nested/leaf.mjs": "export default 'leaf';",
  "notes.txt": "",
});
const counter = await import("./counter.mjs");
counter.add();
assert.equal(counter.count, 1);
assert.equal(await import(counter.meta.url), counter);
const second = await import("./counter.mjs?v=2#x");
assert.deepEqual([second.count, second.meta.url], [0, `${counter.meta.url}?v=2#x`]);
assert.deepEqual(Object.keys(counter.meta), ["dirname", "filename", "main", "resolve", "url"]);
assert.deepEqual([counter.meta.filename, counter.meta.main], [path.resolve("counter.mjs"), false]);
assert.equal(counter.meta.resolve("./absent.js"), new URL("absent.js", counter.meta.url).href);
assert.equal(counter.meta.resolve("fs"), "node:fs");

const [slow, again] = await Promise.all([import("./slow.mjs"), import("./slow.mjs")]);
assert.deepEqual([slow.default, again.default], ["slow", "slow"]);
assert.equal((await import("./ping.mjs")).both, "pingpong");
assert.equal((await import("./detected.js")).kind, "esm");
await import("./awaits.js");
assert.equal(globalThis.awaited, 3);
assert.match((await import("./with space.mjs")).default, /with%20space\.mjs$/);
assert.equal(await import("./with%20space.mjs"), await import("./with space.mjs"));
assert.equal((await import("./data.json", { with: { type: "json" } })).default, require("./data.json"));
assert.equal((await require("./nested/loader.cjs").load()).default, "leaf");
assert.equal(await new Function("return import('./counter.mjs')")(), counter);
assert.equal((await import("node:fs")).readFileSync, fs.readFileSync);

assert.equal(
  (await import("data:text/javascript,import { sep } from 'node:path'; export default sep + 7 % 4")).default,
  "/3",
);
assert.equal((await import(`data:text/javascript;base64,${btoa("export const x = 1")}`)).x, 1);
const answerWasm = "AGFzbQEAAAABBQFgAAF/AwIBAAcFAQFmAAAKBgEEAEEqCw==";
fs.writeFileSync("answer.wasm", Buffer.from(answerWasm, "base64"));
assert.equal((await import("./answer.wasm")).f(), 42);

const thrown = await import("./throws.mjs").catch((error) => error);
assert.ok(thrown instanceof RangeError);
assert.equal(await import("./throws.mjs").catch((error) => error), thrown);
await assert.rejects(import("./absent.mjs"), {
  code: "ERR_MODULE_NOT_FOUND",
  message: `Cannot find module '${path.resolve("absent.mjs")}' imported from ${import.meta.filename}`,
});
await assert.rejects(import("node:nope"), { code: "ERR_UNKNOWN_BUILTIN_MODULE" });
await assert.rejects(import("./notes.txt"), { code: "ERR_UNKNOWN_FILE_EXTENSION" });
await assert.rejects(import("other:thing"), { code: "ERR_UNSUPPORTED_ESM_URL_SCHEME" });
await assert.rejects(import("./counter.mjs", { with: { type: "json" } }), {
  code: "ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE",
});
await assert.rejects(import("./counter.mjs", { with: { type: "css" } }), { code: "ERR_IMPORT_ATTRIBUTE_UNSUPPORTED" });
await assert.rejects(import("data:text/javascript,import './x.js'"), { code: "ERR_UNSUPPORTED_RESOLVE_REQUEST" });

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";

writeFileSync("package.json", "{}");
writeFileSync("esm.ts", "export enum Kind { A = 1 }\nexport const twice = (n: number): number => 2 * n;");
writeFileSync("legacy.ts", "import path = require('node:path');\nexport = { separator: path.sep as string };");
writeFileSync("throws.ts", "type T = 1;\n\nexport function fail(_?: T): never { throw new Error('no'); }");
writeFileSync("view.tsx", "export default <p id='a'>{1 as number}</p>;");
mkdirSync("node_modules/react", { recursive: true });
writeFileSync("node_modules/react/package.json", '{ "exports": { "./jsx-runtime": "./runtime.js" } }');
writeFileSync("node_modules/react/runtime.js", "exports.jsx = (tag, props) => [tag, props];");

const { Kind, twice } = await import("./esm.ts");
assert.equal(twice(Kind.A), 2);
assert.deepEqual(require("./legacy.ts"), { separator: "/" });
assert.deepEqual((await import("./view.tsx")).default, ["p", { id: "a", children: 1 }]);

const { fail } = await import("./throws.ts");
assert.throws(fail, ({ stack }) => stack.includes("throws.ts:3:44"));

// Bundles the shims and their npm packages into the one module that goes into the V8 snapshot.
// Usage: node bundle.mjs OUTPUT_FILE
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { rolldown } from "rolldown";
import { trimZx } from "./bundle-zx.mjs";

const inShims = (file) => fileURLToPath(new URL(file, import.meta.url));
const { plain, prefixed } = JSON.parse(readFileSync(inShims("internal/builtin-names.json"), "utf8"));
const names = [...plain, ...prefixed];
const fileOf = (name) => [`node/${name}.ts`, `node/${name}/index.ts`].map(inShims).find(existsSync);
const requiring = (file) => `require(${JSON.stringify(file)})`;

const LOADERS = "shims:loaders";
const BUILTIN = "\0builtin:";

/** Finds each Node module by its file name, and gives bundled packages ours in place of Node's. */
const builtins = {
  name: "builtins",
  resolveId(specifier) {
    if (specifier === LOADERS) return `\0${LOADERS}`;
    // A polyfill that readable-stream falls back on.
    if (specifier === "abort-controller") return inShims("web/standard.ts");
    const name = specifier.replace(/^node:|\/$/g, "");
    return plain.includes(name) ? `${BUILTIN}${name}.cjs` : null;
  },
  load(id) {
    if (id === `\0${LOADERS}`) {
      const entries = names.map((name) => `"${name}": () => ${requiring(fileOf(name))}.default`);
      return `export default { __proto__: null, ${entries.join(", ")} };`;
    }
    if (!id.startsWith(BUILTIN)) return null;
    const name = id.slice(BUILTIN.length, -".cjs".length);
    return `module.exports = ${requiring(fileOf(name))}.default;`;
  },
};

const bundle = await rolldown({
  input: inShims("main.ts"),
  platform: "neutral",
  external: /^ext:/,
  resolve: { mainFields: ["main"] },
  plugins: [builtins, trimZx],
  onLog(level, log, report) {
    // Snippets and packages are not compiled here, so a direct `eval` in a dependency is harmless.
    if (log.code !== "EVAL") report(level === "warn" ? "error" : level, log);
  },
});
const { output } = await bundle.generate({
  format: "esm",
  keepNames: true,
  comments: false,
  strictExecutionOrder: true,
  codeSplitting: false,
});
// V8 reads the source in place, one byte for each character, only if it is ASCII.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync(process.argv[2], output[0].code.replace(/[\u0080-\uffff]/g, escaped));

// Bundles what the Node.js engine runs into one script.
// It shares the isolate's shims. Where those import a Node module of ours they get Node's own, and a file in
// stand-ins/ takes the place of the shim with the same path.
// Usage: node bundle.mjs OUTPUT_FILE
import { existsSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { rolldown } from "rolldown";
import { trimZx } from "../bundle-zx.mjs";

const here = dirname(fileURLToPath(import.meta.url));
const NODE_MODULE = /^node\/(\w+)(?:\/index)?\.ts$/;

const standIns = {
  name: "stand-ins",
  resolveId(specifier, importer) {
    if (!importer || !specifier.startsWith(".")) return null;
    const shim = relative(dirname(here), resolve(dirname(importer), specifier));
    const standIn = resolve(here, "stand-ins", shim);
    if (!shim.startsWith("..") && existsSync(standIn)) return standIn;
    const name = NODE_MODULE.exec(shim)?.[1];
    return name ? { id: `node:${name}`, external: true } : null;
  },
};

async function bundle(entry, format, define) {
  const build = await rolldown({
    input: resolve(here, entry),
    platform: "node",
    plugins: [standIns, trimZx],
    transform: { target: "node20", define },
    onLog(level, log, report) {
      if (log.code !== "EVAL") report(level === "warn" ? "error" : level, log);
    },
  });
  const options = { format, keepNames: true, comments: false, strictExecutionOrder: true, codeSplitting: false };
  return (await build.generate(options)).output[0].code;
}

const hooks = await bundle("modules/thread.ts", "esm", { LANE: "4" });
const main = await bundle("main.ts", "cjs", { LANE: "3", HOOKS_SOURCE: JSON.stringify(hooks) });
// Stack traces leave out the frames of a script whose name begins with "ext:".
writeFileSync(
  process.argv[2],
  `if (parseInt(process.versions.node) < 20) throw "this is Node.js " + process.version;
require("vm").compileFunction(${JSON.stringify(main)}, ["require"], { filename: "ext:node-engine" })(require);
`,
);

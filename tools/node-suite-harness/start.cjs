// Starts one of Node's tests as `node FILE` would.
const { readFileSync } = require("node:fs");
const { registerHooks } = require("node:module");
const { pathToFileURL } = require("node:url");

function supplyTestRunner() {
  const url = pathToFileURL(`${__dirname}/node-test.cjs`).href;
  registerHooks({
    resolve: (specifier, context, next) =>
      specifier === "node:test" ? { url, shortCircuit: true } : next(specifier, context),
  });
}

module.exports = async function start(file) {
  process.argv[1] = file;
  if (readFileSync(file, "utf8").includes("node:test")) supplyTestRunner();
  if (file.endsWith(".mjs")) await import(pathToFileURL(file).href);
  // Outside the snippet's microtask, so that ticks come before promises, as they do after a CommonJS main module.
  else setImmediate(() => require(file));
};

import { builtinNames, isBuiltin } from "../internal/builtins.ts";
import { invalidArgValue, notSupported } from "../internal/errors.ts";
import { validateBoolean, validateObject, validateOneOf, validateString } from "../internal/validate.ts";
import { Module, makeRequire, moduleAt, type Require } from "../modules/commonjs.ts";
import { transpile } from "../modules/compile.ts";
import { syncBuiltinESMExports } from "../modules/esm.ts";
import { nameOf, pathOf, urlOfName } from "../modules/file-url.ts";
import { registerHooks } from "../modules/hooks.ts";
import { ops } from "../modules/ops.ts";
import { isPathSpecifier, resolveImport, whileLoading } from "../modules/resolve.ts";
import { SourceMap } from "../modules/source-map.ts";
import { URL } from "../web/standard.ts";
import fs from "./fs/index.ts";
import path from "./path/index.ts";
import process from "./process/index.ts";

type Location = string | InstanceType<typeof URL>;

const frozen = <T extends object>(members: T): T => Object.freeze(Object.assign(Object.create(null), members));
const compileCacheStatus = frozen({ FAILED: 0, ENABLED: 1, ALREADY_ENABLED: 2, DISABLED: 3 });

function createRequire(location: Location): Require {
  const text = location instanceof URL ? location.href : location;
  if (typeof text !== "string" || !(text.startsWith("file:") || path.isAbsolute(text))) {
    throw invalidArgValue("filename", location, "must be a file URL object, file URL string, or absolute path string");
  }
  const filename = nameOf(text);
  return makeRequire(moduleAt(filename.endsWith("/") ? `${filename}noop.js` : filename));
}

function findPackageJSON(specifier: Location, base?: Location): string | undefined {
  const text = String(specifier);
  const baseUrl = urlOfName(String(base ?? `${process.cwd()}/`));
  return whileLoading(() => {
    if (isPathSpecifier(text) || text.startsWith("file:")) {
      const target = pathOf(new URL(text, baseUrl).href);
      return ops.op_package_scope(target.endsWith("/") ? `${target}noop.js` : target)?.manifest;
    }
    const name = text.split("/", text.startsWith("@") ? 2 : 1).join("/");
    const roots = Module._nodeModulePaths(pathOf(new URL(".", baseUrl).href));
    const installed = roots.map((root) => `${root}/${name}/package.json`).find((manifest) => fs.existsSync(manifest));
    return installed ?? ops.op_package_scope(nameOf(resolveImport(text, baseUrl)))?.manifest;
  });
}

interface StripOptions {
  mode?: "strip" | "transform";
  sourceMap?: boolean;
  sourceUrl?: string;
}

/** Either mode transforms all of TypeScript, and neither keeps the layout of the text. */
function stripTypeScriptTypes(source: string, options: StripOptions = {}): string {
  validateString(source, "code");
  validateObject(options, "options");
  const { mode = "strip", sourceMap = false, sourceUrl = "" }: StripOptions = options;
  validateOneOf(mode, "options.mode", ["strip", "transform"]);
  validateBoolean(sourceMap, "options.sourceMap");
  validateString(sourceUrl, "options.sourceUrl");
  if (sourceMap) throw notSupported("stripTypeScriptTypes with sourceMap", "use the typescript package");
  const { code } = transpile({ source, filename: "<anonymous>", url: "<anonymous>" });
  return sourceUrl ? `${code}\n\n//# sourceURL=${sourceUrl}` : code;
}

function setSourceMapsSupport(enabled: boolean): void {
  validateBoolean(enabled, "enabled");
  if (enabled) throw notSupported("Reading source map files", "positions in TypeScript files are mapped without them");
}

function stat(filename: string): number {
  const stats = fs.existsSync(filename) ? fs.statSync(filename) : undefined;
  const ENOENT = 2;
  return stats ? Number(stats.isDirectory()) : -ENOENT;
}

// A class's methods are not enumerable, and `import` finds only what is.
for (const name of [
  "globalPaths",
  "_initPaths",
  "_nodeModulePaths",
  "_resolveLookupPaths",
  "_findPath",
  "_resolveFilename",
  "_load",
]) {
  Object.defineProperty(Module, name, { enumerable: true });
}

export default Object.assign(Module, {
  Module,
  SourceMap,
  builtinModules: Object.freeze([...builtinNames]),
  constants: frozen({ compileCacheStatus }),
  createRequire,
  findPackageJSON,
  isBuiltin,
  registerHooks,
  stripTypeScriptTypes,
  syncBuiltinESMExports,
  register(): never {
    throw notSupported("module.register()", "use module.registerHooks()");
  },
  runMain(): never {
    throw notSupported("module.runMain()", "the snippet is the main module, so use require() or import()");
  },
  _preloadModules(requests?: string[]): void {
    for (const request of requests ?? []) createRequire(`${process.cwd()}/`)(request);
  },
  _stat: stat,
  // These answer as Node does with its compile cache and source maps turned off.
  enableCompileCache: () => ({ status: compileCacheStatus.DISABLED, message: "pi-run-code keeps no compile cache" }),
  flushCompileCache: () => undefined,
  getCompileCacheDir: () => undefined,
  findSourceMap: () => undefined,
  getSourceMapsSupport: () => frozen({ enabled: false, nodeModules: false, generatedCode: false }),
  setSourceMapsSupport,
});

// The snippet's `require` and `import`: Node's own, with the additions that the isolate has.
import Module, { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { runInNewContext } from "node:vm";
import { bundledPackage, bundledPackageNames } from "../../internal/bundled-packages.ts";
import { configuredPackage, type PackageGlobal, prefersConfigured } from "../../modules/configured.ts";
import { pathOf, urlOf } from "../../modules/file-url.ts";
import type { SnippetScope } from "../../modules/index.ts";
import type { Attributes, Namespace } from "../../modules/ops.ts";
import { lookUp, requireError, resolveImport } from "../../modules/resolve.ts";
import { SNIPPET_NAME } from "../../runtime/stack.ts";
import { zx } from "../../zx/zx.ts";
import { IMPORTER_FRAME } from "../stack.ts";
import * as hooks from "./hooks.ts";

/** The bundle of `thread.ts`, which the bundler fills in. */
declare const HOOKS_SOURCE: string;

type Loading = Module & { _compile(code: string, filename: string, format?: string): void };

/** The parts of Node's loader that tools have long relied on. */
const loader = Module as typeof Module & {
  _load(request: string, ...rest: unknown[]): unknown;
  _resolveFilename(request: string, parent?: Module, ...rest: unknown[]): string;
  _nodeModulePaths(directory: string): string[];
  _extensions: Record<string, (module: Loading, filename: string) => void>;
};

let nativeImport: (specifier: string, options?: object) => Promise<Namespace>;
let packages: Pick<hooks.Setup, "configured" | "snippetFile">;
let hasHooks = false;

/** Only once they are needed, since on Node 20 they cost a thread. */
function hookImports(): void {
  if (hasHooks) return;
  hasHooks = true;
  const exportNames = Object.keys(zx).filter((name) => name !== "default");
  const data = { ...packages, bundled: bundledPackageNames(), exportNames };
  Object.defineProperty(globalThis, Symbol.for(hooks.BUNDLED_KEY), { value: bundledPackage });
  if (Module.registerHooks) {
    hooks.initialize(data);
    Module.registerHooks({ resolve: hooks.resolve, load: hooks.load } as Module.RegisterHooksOptions);
  } else {
    Module.register?.(`data:text/javascript,${encodeURIComponent(HOOKS_SOURCE)}`, { data });
  }
}

function hookRequire(): void {
  const { _load, _resolveFilename } = loader;
  loader._load = (request, ...rest) => bundledPackage(request) ?? _load.call(loader, request, ...rest);
  loader._resolveFilename = (request, parent, ...rest) => {
    const importer = Reflect.get(Object(rest[1]), "paths") ? undefined : parent?.filename;
    const byNodesRules = () => _resolveFilename.call(loader, request, parent, ...rest);
    if (!importer || isBuiltin(request)) return byNodesRules();
    let requireStack = [importer];
    try {
      if (!(configuredPackage(request) && prefersConfigured(importer))) return byNodesRules();
    } catch (error) {
      requireStack = Reflect.get(Object(error), "requireStack");
      if (!requireStack) throw error;
    }
    const found = lookUp({ specifier: request, importer, kind: "require" });
    if (found.outcome === "found") return found.path;
    throw requireError(found, request, requireStack);
  };
  for (const extension of [".ts", ".tsx", ".jsx", ".mts", ".cts"]) {
    loader._extensions[extension] = (module, filename) => {
      hookImports();
      const { code, format } = hooks.transpileFile(filename, urlOf(filename));
      module._compile(code, filename, format);
    };
  }
}

/** Node keeps the place of a module's syntax error aside, and heads the stack with it only when it leaves a script. */
function throwWithPlace(error: unknown): never {
  if (!(error instanceof SyntaxError)) throw error;
  const { stack = "" } = error;
  try {
    runInNewContext("throw error", { error }, "ext:rethrow");
  } catch {
    // The place becomes a frame, as in the isolate. An error that had none has been given this script's.
    const [, url, line, indent] = /^(file:.*):(\d+)\n.*\n([ \t]*)/.exec(error.stack ?? "") ?? [];
    const frame = url ? `\n    at ${pathOf(url)}:${line}:${indent.length + 1}` : "";
    error.stack = stack.replace(/$/m, () => frame);
  }
  throw error;
}

export function importFromSnippet(specifier: string, attributes: Attributes = {}): Promise<Namespace> {
  if (!isBuiltin(specifier)) hookImports();
  return nativeImport(specifier, { with: attributes }).catch(throwWithPlace);
}

/** Node's lexer finds only some of a CommonJS module's exports, so the rest are taken from the object. */
async function importStatically(specifier: string, names: string[], attributes?: Attributes): Promise<Namespace> {
  const provided = bundledPackage(specifier);
  const namespace = provided ? { ...provided, default: provided } : await importFromSnippet(specifier, attributes);
  const unlisted = names.filter((name) => !(name in namespace));
  if (unlisted.length === 0) return namespace;
  const exports = Object(namespace.default);
  const absent = unlisted.find((name) => !(name in exports));
  if (absent !== undefined) {
    throw new SyntaxError(`The requested module '${specifier}' does not provide an export named '${absent}'`);
  }
  return { ...namespace, ...Object.fromEntries(unlisted.map((name) => [name, exports[name]])) };
}

function moduleAt(filename: string): Loading {
  return Object.assign(new Module(filename) as Loading, {
    filename,
    paths: loader._nodeModulePaths(dirname(filename)),
  });
}

export function snippetScope(cwd: string, configured: PackageGlobal[]): SnippetScope {
  const filename = join(cwd, SNIPPET_NAME);
  packages = { configured, snippetFile: filename };
  const url = urlOf(filename);
  const importer = moduleAt(filename);
  const source = `module.exports = function ${IMPORTER_FRAME}(specifier, options) { return import(specifier, options) }`;
  importer._compile(source, filename, "commonjs");
  nativeImport = importer.exports;
  hookRequire();

  const module = Object.assign(moduleAt(filename), { id: ".", parent: null });
  Object.assign(process, { mainModule: module });
  function resolve(specifier: string): string {
    try {
      return resolveImport(`${specifier}`, url);
    } catch (error) {
      // A path has a URL whether or not the file exists.
      const missing = error as { code?: string; url?: string };
      if (missing.code === "ERR_MODULE_NOT_FOUND" && missing.url !== undefined) return missing.url;
      throw error;
    }
  }
  const meta = Object.assign(Object.create(null), { dirname: cwd, filename, main: true, resolve, url });
  // The isolate's types describe its own copies of Node's classes.
  return { require: createRequire(filename), module, meta, import: importStatically } as unknown as SnippetScope;
}

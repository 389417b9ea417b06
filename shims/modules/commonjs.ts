// Node's `Module`. Its methods call each other through the class, because packages patch them.
import { isBuiltin, loadBuiltin } from "../internal/builtins.ts";
import { bundledPackage } from "../internal/bundled-packages.ts";
import { invalidArgValue } from "../internal/errors.ts";
import { validateString } from "../internal/validate.ts";
import path from "../node/path/index.ts";
import process from "../node/process/index.ts";
import { compile } from "./compile.ts";
import { requireEsModule } from "./esm.ts";
import { nameOf, urlOfName } from "./file-url.ts";
import { hasHooks, loadWithHooks, resolveWithHooks } from "./hooks.ts";
import { ops, type Resolution } from "./ops.ts";
import { isPathSpecifier, lookUp, requireError, unknownBuiltin, whileLoading } from "./resolve.ts";
import { declaredFormat, nativeAddonError, parseJson, readText, textOf } from "./source.ts";

type Parent = Module | null | undefined;
type Extensions = Record<string, (module: Module, filename: string) => void>;

interface ResolveOptions {
  paths?: string[];
}

export interface Require {
  (id: string): unknown;
  resolve: { (request: string, options?: ResolveOptions): string; paths(request: string): string[] | null };
  main: Module | undefined;
  extensions: Extensions;
  cache: Record<string, Module | undefined>;
}

const WRAPPER = ["(function (exports, require, module, __filename, __dirname) { ", "\n});"];
const wrap = (script: string) => Module.wrapper[0] + script + Module.wrapper[1];

const parents = new WeakMap<Module, Parent>();
/** What a request from a directory led to, good for as long as that module stays in the cache. */
const knownRequests = new Map<string, string>();
let mainModule: Module | undefined;
let globalPaths: string[] | undefined;

export class Module {
  static _cache: Record<string, Module | undefined> = Object.create(null);
  static _pathCache: Record<string, string> = Object.create(null);
  static _extensions: Extensions = Object.assign(Object.create(null), {
    ".js"(module: Module, filename: string) {
      module._compile(readText(filename), filename, declaredFormat(filename));
    },
    ".json"(module: Module, filename: string) {
      module.exports = parseJson(readText(filename), filename);
    },
    ".node"(_module: Module, filename: string) {
      throw nativeAddonError(filename);
    },
  });
  static wrapper = [...WRAPPER];
  static wrap = wrap;

  id: string;
  path: string;
  exports: unknown = {};
  filename: string | null = null;
  loaded = false;
  children: Module[] = [];
  declare paths?: string[];

  constructor(id = "", parent?: Parent) {
    this.id = id;
    this.path = path.dirname(id);
    parents.set(this, parent);
    parent?.children?.push(this);
  }

  get parent(): Parent {
    return parents.get(this);
  }

  set parent(parent: Parent) {
    parents.set(this, parent);
  }

  get isPreloading(): boolean {
    return false;
  }

  require(id: string): unknown {
    validateString(id, "id");
    if (id === "") throw invalidArgValue("id", id, "must be a non-empty string");
    return Module._load(id, this, false);
  }

  load(filename: string): void {
    this.filename = filename;
    this.paths = Module._nodeModulePaths(path.dirname(filename));
    const extension = registeredExtension(filename);
    if (hasHooks() && (extension === ".js" || extension === ".json")) loadThroughHooks(this, filename);
    else Module._extensions[extension](this, filename);
    this.loaded = true;
  }

  _compile(source: string, filename: string, format?: string | null): unknown {
    const script = { source, filename, url: urlOfName(filename), format };
    const compiled = compile(script);
    if (compiled.format === "module") {
      this.exports = requireEsModule(script.url, compiled.id, this.parent?.filename ?? undefined);
      return undefined;
    }
    const args = [this.exports, makeRequire(this), this, filename, path.dirname(filename)];
    if (Module.wrap === wrap && wrap("") === WRAPPER.join("")) return compiled.run.apply(this.exports, args);
    const patched = ops.op_compile_commonjs(`return ${Module.wrap(compiled.code)}`, filename)();
    return Reflect.apply(patched as () => unknown, this.exports, args);
  }

  /** Computed on first use, since the environment is not known when the snapshot is made. */
  static get globalPaths(): string[] {
    const { NODE_PATH = "", HOME } = globalPaths ? {} : process.env;
    const inHome = HOME ? [path.join(HOME, ".node_modules"), path.join(HOME, ".node_libraries")] : [];
    globalPaths ??= [...NODE_PATH.split(":").filter(Boolean), ...inHome];
    return globalPaths;
  }

  static _initPaths(): void {
    globalPaths = undefined;
  }

  static _nodeModulePaths(from: string): string[] {
    const paths: string[] = [];
    for (let directory = path.resolve(from); directory.length > 1; ) {
      if (!directory.endsWith("/node_modules")) paths.push(`${directory}/node_modules`);
      directory = directory.slice(0, directory.lastIndexOf("/"));
    }
    return [...paths, "/node_modules"];
  }

  static _resolveLookupPaths(request: string, parent?: Parent): string[] | null {
    if (isBuiltin(request)) return null;
    if (request.startsWith(".") && isPathSpecifier(request))
      return [parent?.filename ? path.dirname(parent.filename) : "."];
    return [...(parent?.paths ?? []), ...Module.globalPaths];
  }

  static _findPath(request: string, paths?: string[] | null): string | false {
    for (const directory of path.isAbsolute(request) ? ["/"] : (paths ?? [])) {
      const found = find(request, fileIn(directory), [path.resolve(directory)]);
      if (found.outcome === "found") return found.path;
      if (found.outcome !== "missing") throw requireError(found, request, []);
    }
    return false;
  }

  static _resolveFilename(request: string, parent?: Parent, _isMain?: boolean, options?: ResolveOptions): string {
    if (isBuiltin(request) || bundledPackage(request) !== undefined) return request;
    const paths = options?.paths;
    if (paths !== undefined && !Array.isArray(paths)) throw invalidArgValue("options.paths", paths);
    const importers = paths?.map(fileIn) ?? [parent?.filename ? path.resolve(parent.filename) : fileIn(".")];
    let found: Resolution = { outcome: "missing", absentPackage: null, hint: null };
    for (const importer of importers) {
      found = find(request, importer);
      if (found.outcome !== "missing") break;
    }
    if (found.outcome === "missing" && !isPathSpecifier(request)) {
      const searched = importers.flatMap((importer) => Module._nodeModulePaths(path.dirname(importer)));
      const others = Module._resolveLookupPaths(request, paths ? null : parent)?.filter((at) => !searched.includes(at));
      const elsewhere = others?.length
        ? find(
            request,
            fileIn("/"),
            others.map((at) => path.resolve(at)),
          )
        : found;
      if (elsewhere.outcome === "found") found = elsewhere;
    }
    if (found.outcome === "found") return found.path;
    throw requireError(found, request, requireStack(parent));
  }

  static _load(request: string, parent?: Parent, isMain = false): unknown {
    if (request.startsWith("node:") && !hasHooks()) return loadResolved(request);
    // A configured package's name can mean one thing to the snippet and another to a file beside it.
    const from = parent === mainModule ? "" : parent?.filename ? parent.path : process.cwd();
    const key = `${from}\0${request}`;
    const known = hasHooks() ? undefined : knownRequests.get(key);
    if (known !== undefined && Module._cache[known]) return loadResolved(known, parent);
    return whileLoading(() => {
      const filename = resolveRequire(request, parent, isMain);
      knownRequests.set(key, filename);
      return loadResolved(filename, parent);
    });
  }
}

/** A stand-in importer, for lookups that start from a directory. */
const fileIn = (directory: string) => path.resolve(directory, "noop.js");

function find(specifier: string, importer: string, roots?: string[]): Resolution {
  return lookUp({ specifier, importer, kind: "require", roots }, Object.keys(Module._extensions));
}

function requireStack(parent: Parent): string[] {
  const chain = new Set<Module>();
  for (let module = parent; module && !chain.has(module); module = module.parent) chain.add(module);
  return Array.from(chain, (module) => module.filename ?? module.id);
}

function resolveRequire(request: string, parent: Parent, isMain: boolean, options?: ResolveOptions): string {
  if (!hasHooks()) return Module._resolveFilename(request, parent, isMain, options);
  const parentURL = parent?.filename ? urlOfName(parent.filename) : undefined;
  const { url } = resolveWithHooks(request, { kind: "require", parentURL }, (specifier) => {
    const filename = Module._resolveFilename(specifier, parent, isMain, options);
    return isBuiltin(filename) ? filename.replace(/^(node:)?/, "node:") : urlOfName(filename);
  });
  return nameOf(url);
}

/** The longest ending of the name that has a handler. */
function registeredExtension(filename: string): string {
  const name = path.basename(filename);
  for (let dot = name.indexOf(".", 1); dot !== -1; dot = name.indexOf(".", dot + 1)) {
    if (Module._extensions[name.slice(dot)]) return name.slice(dot);
  }
  return ".js";
}

function loadThroughHooks(module: Module, filename: string): void {
  const { format, source } = loadWithHooks({ url: urlOfName(filename) }, { kind: "require" }, (url, format) => ({
    format: format ?? declaredFormat(nameOf(url)),
    source: readText(nameOf(url)),
  }));
  if (format === "json") module.exports = parseJson(textOf(source), filename);
  else module._compile(textOf(source), filename, format);
}

export function loadResolved(filename: string, parent?: Parent): unknown {
  if (filename.startsWith("node:")) {
    if (!isBuiltin(filename)) throw unknownBuiltin(filename);
    return loadBuiltin(filename);
  }
  const cached = Module._cache[filename];
  if (cached) {
    if (parent?.children && !parent.children.includes(cached)) parent.children.push(cached);
    return cached.exports;
  }
  const provided = isBuiltin(filename) ? loadBuiltin(filename) : bundledPackage(filename);
  if (provided !== undefined) return provided;

  const module = new Module(filename, parent);
  Module._cache[filename] = module;
  let failed = true;
  try {
    module.load(filename);
    failed = false;
  } finally {
    // Not a `catch`, since rethrowing would move the place that V8 reports for the error.
    if (failed) {
      delete Module._cache[filename];
      const index = parent?.children?.indexOf(module) ?? -1;
      if (index !== -1) parent?.children.splice(index, 1);
    }
  }
  return module.exports;
}

export function makeRequire(module: Module): Require {
  const resolve = (request: string, options?: ResolveOptions) => {
    validateString(request, "request");
    return resolveRequire(request, module, false, options);
  };
  resolve.paths = (request: string) => {
    validateString(request, "request");
    return Module._resolveLookupPaths(request, module);
  };
  const { require } = { require: (id: string) => module.require(id) };
  return Object.assign(require, { resolve, main: mainModule, extensions: Module._extensions, cache: Module._cache });
}

/** A module that stands for a file without loading it. */
export function moduleAt(filename: string, parent?: Parent): Module {
  const module = new Module(filename, parent);
  module.filename = filename;
  module.paths = Module._nodeModulePaths(module.path);
  return module;
}

export function startMainModule(filename: string): Module {
  mainModule = moduleAt(filename, null);
  mainModule.id = ".";
  return mainModule;
}

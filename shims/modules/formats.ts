// Makes the record for a loaded module, by its format.
import { isBuiltin, loadBuiltin } from "../internal/builtins.ts";
import { bundledPackage } from "../internal/bundled-packages.ts";
import { loadResolved, Module, moduleAt } from "./commonjs.ts";
import { commonJsExportNames } from "./commonjs-exports.ts";
import { compileAhead } from "./compile.ts";
import { importNow } from "./esm.ts";
import { nameOf } from "./file-url.ts";
import type { Loaded } from "./hooks.ts";
import { type Exports, type ModuleRecord, namespaceLike, SourceModule, SyntheticModule } from "./records.ts";
import { BUNDLED_SCHEME, unknownBuiltin } from "./resolve.ts";
import { bytesOf, parseJson, textOf, unknownFormat } from "./source.ts";

declare const WebAssembly: {
  Module: {
    new (bytes: Uint8Array): object;
    exports(module: object): { name: string }[];
    imports(module: object): { module: string }[];
  };
  Instance: new (module: object, imports: object) => { exports: Record<string, unknown> };
};

const SCRIPT_FORMAT = /^((commonjs|module)(-typescript)?|typescript)$/;

export const ownNames = (exports: unknown) => (Object(exports) === exports ? Object.keys(Object(exports)) : []);

function builtinExports(url: string): Exports {
  const isBundled = url.startsWith(BUNDLED_SCHEME);
  if (!isBundled && !isBuiltin(url)) throw unknownBuiltin(url);
  const exports = isBundled ? bundledPackage(url.slice(BUNDLED_SCHEME.length)) : loadBuiltin(url);
  // A module that we lack answers to any name, and lists none.
  const unlisted: Record<string, unknown> = Object.create(null);
  return {
    kind: "builtin",
    names: () => ["default", ...ownNames(exports), ...Object.keys(unlisted)],
    evaluate: () => Object.assign(namespaceLike(exports, ownNames(exports)), unlisted),
    admit(name) {
      const value = Object(exports)[name];
      if (value === undefined || name in unlisted) return false;
      unlisted[name] = value;
      return true;
    },
  };
}

function commonJsExports(filename: string, code: string): Exports {
  return {
    kind: "commonjs",
    names: () => ["default", "module.exports", ...commonJsExportNames(filename, code)],
    evaluate() {
      const exports = loadResolved(filename);
      const hidden = ["__esModule"].filter((name) => Object.hasOwn(Object(exports), name));
      const namespace = namespaceLike(exports, [...new Set([...ownNames(exports), ...hidden])]);
      return Object.defineProperty(namespace, "module.exports", { value: exports });
    },
  };
}

/** `import` and `require` share one value for a JSON file, unless its URL has a query. */
function jsonExports(url: string, text: string): Exports {
  const name = nameOf(url);
  const isShared = url.startsWith("file:") && !/[?#]/.test(url);
  const cached = isShared ? Module._cache[name] : undefined;
  const value = cached ? cached.exports : parseJson(text, name);
  if (isShared && !cached) Module._cache[name] = Object.assign(moduleAt(name), { exports: value, loaded: true });
  return { kind: "json", names: () => ["default"], evaluate: () => ({ default: value }) };
}

function wasmExports(url: string, bytes: Uint8Array): Exports {
  const module = new WebAssembly.Module(bytes);
  return {
    kind: "wasm",
    names: () => WebAssembly.Module.exports(module).map(({ name }) => name),
    evaluate() {
      const imports = WebAssembly.Module.imports(module).map(({ module }) => [module, importNow(module, url)]);
      return new WebAssembly.Instance(module, Object.fromEntries(imports)).exports;
    },
  };
}

export function createRecord(url: string, { format, source }: Loaded): ModuleRecord {
  if (format === "builtin") return new SyntheticModule(url, builtinExports(url));
  if (format === "json") return new SyntheticModule(url, jsonExports(url, textOf(source)));
  if (format === "wasm") return new SyntheticModule(url, wasmExports(url, bytesOf(source)));
  if (format && !SCRIPT_FORMAT.test(format)) throw unknownFormat(format, url);
  const filename = nameOf(url);
  const compiled = compileAhead({ source: textOf(source), filename, url, format });
  if (compiled.format === "module") return new SourceModule(url, compiled.id);
  return new SyntheticModule(url, commonJsExports(filename, compiled.code));
}

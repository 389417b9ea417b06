// A global for each configured package, loaded on first use.
import { isBuiltin } from "../internal/builtins.ts";
import { withdrawPackage } from "../internal/bundled-packages.ts";
import { bindOps } from "../internal/core.ts";
import { defineGlobals } from "../internal/globals.ts";
import { isModuleNamespaceObject } from "../node/util/types.ts";
import { startIfAsync } from "./async-package.ts";
import { configurePackages, type PackageGlobal } from "./configured.ts";
import type { SnippetScope } from "./index.ts";
import type { Namespace } from "./ops.ts";
import { lookUp, whileLoading } from "./resolve.ts";

const runOps = bindOps<{ op_snippet_text(): string }>();

/** The namespaces of packages with top-level `await`, by name. */
const awaited = new Map<string, () => Namespace>();

/** As in Node, a slash tells the package `buffer` from the built-in. */
const specifierOf = (name: string) => (isBuiltin(name) ? `${name}/` : name);

const hasWord = (text: string, word: string) =>
  text.includes(word) && new RegExp(`(?<![\\w$])${word.replaceAll("$", "\\$")}(?![\\w$])`).test(text);

/** The default export itself, so that `instanceof` and private fields work, with the named ones added. */
function defaultWithNames(namespace: Namespace): unknown {
  const main = namespace.default;
  const names = Object.keys(namespace).filter((name) => name !== "__esModule");
  if (main === undefined || main === null) return namespace;
  if (Object(main) !== main && names.length === 1) return main;
  const holder: object = Object(main);
  const isAutomatic = (name: string) => typeof main === "function" && (name === "name" || name === "length");
  const missing = names.filter((name) => !(name in holder) || isAutomatic(name));
  const add = (name: string) =>
    Reflect.defineProperty(holder, name, { get: () => namespace[name], configurable: true });
  const refused = missing.filter((name) => !add(name) && name !== "default" && !(name in holder));
  if (refused.length === 0) return holder;
  return new Proxy(holder, {
    get: (_, key) => (typeof key === "string" && refused.includes(key) ? namespace[key] : Reflect.get(holder, key)),
  });
}

function load({ name }: PackageGlobal, scope: SnippetScope): unknown {
  const exports = awaited.has(name) ? awaited.get(name)?.() : scope.require(specifierOf(name));
  return isModuleNamespaceObject(exports) ? defaultWithNames(exports as Namespace) : exports;
}

function defineGlobal(configured: PackageGlobal, scope: SnippetScope): void {
  const { global } = configured;
  const overridden = Object.getOwnPropertyDescriptor(globalThis, global);
  const set = (value: unknown) => defineGlobals({ [global]: value });
  const arm = () => Reflect.defineProperty(globalThis, global, { get, set, enumerable: false, configurable: true });
  function get(): unknown {
    // A package may look at the global of its own name as it loads, as lodash and polyfills do.
    if (overridden) Object.defineProperty(globalThis, global, overridden);
    else Reflect.deleteProperty(globalThis, global);
    let value: unknown;
    try {
      value = load(configured, scope);
    } finally {
      arm();
    }
    set(value);
    return value;
  }
  arm();
}

/** Starts the package if it has top-level `await`. Any failure is left for the first use to report. */
function startAhead({ name }: PackageGlobal, importer: string): Promise<unknown> | undefined {
  try {
    const found = lookUp({ specifier: specifierOf(name), importer, kind: "require" });
    const namespace = found.outcome === "found" ? startIfAsync(found.path, importer) : undefined;
    const fail = (error: unknown) => () => {
      throw error;
    };
    return namespace?.then((exports) => () => exports, fail).then((outcome) => awaited.set(name, outcome));
  } catch {
    return undefined;
  }
}

export function definePackages(packages: PackageGlobal[], scope: SnippetScope): void {
  configurePackages(packages, scope.meta.filename);
  for (const configured of packages) {
    withdrawPackage(configured.name);
    defineGlobal(configured, scope);
  }
}

type Body = () => Promise<unknown>;

/** A getter cannot wait, so a package with top-level `await` is loaded ahead if the snippet names its global. */
export function afterAsyncPackages(packages: PackageGlobal[], importer: string, body: Body): Body {
  if (packages.length === 0) return body;
  return () => {
    const text = runOps.op_snippet_text();
    const named = packages.filter(({ global }) => hasWord(text, global));
    const loading = named.flatMap((configured) => whileLoading(() => startAhead(configured, importer)) ?? []);
    return loading.length === 0 ? body() : Promise.all(loading).then(body);
  };
}

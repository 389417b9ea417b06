// What the snippet, and V8 itself, need from the module system.
import { isBuiltin, loadBuiltin } from "../internal/builtins.ts";
import { bundledPackage } from "../internal/bundled-packages.ts";
import { prepareStackTrace, SNIPPET_NAME } from "../runtime/stack.ts";
import { type Module, makeRequire, type Require, startMainModule } from "./commonjs.ts";
import { evaluate, importDynamically, loadRecord, missingExport, phaseNotSupported } from "./esm.ts";
import { urlOf } from "./file-url.ts";
import { ownNames } from "./formats.ts";
import { fillImportMeta } from "./import-meta.ts";
import { type Attributes, type ModuleId, type Namespace, ops } from "./ops.ts";
import { namespaceLike, recordWithId, SourceModule, SyntheticModule } from "./records.ts";
import { whileLoading } from "./resolve.ts";

export interface SnippetScope {
  require: Require;
  module: Module;
  meta: ImportMeta;
  /** Serves one static import, and checks that the module exports `names`. */
  import(specifier: string, names: string[], attributes?: Attributes): Promise<Namespace>;
}

let snippetUrl = `file:///${SNIPPET_NAME}`;

function importProvided(specifier: string, exports: unknown, names: string[]): Namespace {
  const namespace = namespaceLike(exports, ownNames(exports));
  for (const name of names) {
    if (name in namespace) continue;
    namespace[name] = Object(exports)[name];
    if (namespace[name] === undefined) throw new SyntaxError(missingExport(specifier, name));
  }
  return namespace;
}

async function importStatically(specifier: string, names: string[], attributes?: Attributes): Promise<Namespace> {
  const provided = isBuiltin(specifier) ? loadBuiltin(specifier) : bundledPackage(specifier);
  if (provided !== undefined && attributes === undefined) return importProvided(specifier, provided, names);

  const { record, exports, evaluation } = whileLoading(() => {
    const record = loadRecord(specifier, snippetUrl, attributes);
    // Running CommonJS first shows all of its exports, where a lexer would find only some.
    const isCommonJs = record instanceof SyntheticModule && record.exports.kind === "commonjs";
    return isCommonJs ? { record, exports: record.exports.evaluate() } : { record, evaluation: evaluate(record) };
  });
  await evaluation;
  const namespace = exports ?? ops.op_module_namespace(record.id);
  const isDeclared = (name: string) => record instanceof SyntheticModule && record.exports.names().includes(name);
  const absent = names.find((name) => !(name in namespace) && !isDeclared(name));
  if (absent !== undefined) throw new SyntaxError(missingExport(specifier, absent, record));
  return namespace;
}

export function snippetScope(cwd: string): SnippetScope {
  const filename = `${cwd.endsWith("/") ? cwd : `${cwd}/`}${SNIPPET_NAME}`;
  snippetUrl = urlOf(filename);
  const module = startMainModule(filename);
  const meta = fillImportMeta(Object.create(null), snippetUrl, true);
  return { require: makeRequire(module), module, meta, import: importStatically };
}

/** A script's name is its URL or its path. Code with neither imports as the snippet does. */
function baseUrl(scriptName: unknown): string {
  if (typeof scriptName !== "string" || scriptName.startsWith("ext:")) return snippetUrl;
  if (scriptName.startsWith("/")) return urlOf(scriptName);
  return /^[a-z][a-z\d+.-]*:/i.test(scriptName) ? scriptName : snippetUrl;
}

/** Called by the worker's isolate callbacks. */
const hostHooks = {
  prepareStackTrace,
  importDynamically(specifier: string, scriptName: unknown, attributes: Attributes, evaluates: boolean) {
    return evaluates
      ? importDynamically(specifier, baseUrl(scriptName), attributes)
      : Promise.reject(phaseNotSupported());
  },
  initializeImportMeta(id: ModuleId, meta: object) {
    fillImportMeta(meta, recordWithId(id)?.url ?? snippetUrl, false);
  },
  dependencyOf(id: ModuleId, specifier: string) {
    const record = recordWithId(id);
    return record instanceof SourceModule ? record.dependencies.get(specifier)?.id : undefined;
  },
  evaluateSynthetic(id: ModuleId) {
    const record = recordWithId(id);
    return record instanceof SyntheticModule ? record.evaluate(id) : [];
  },
};

// No op can run while the snapshot is made, so the worker takes these from here once it has restored it.
Object.assign(globalThis, { __hostHooks: hostHooks });

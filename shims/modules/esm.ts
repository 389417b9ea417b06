// Loads, links and evaluates graphs of ES modules. All but top-level `await` is synchronous,
// so a pending `import()` waits on nothing that the event loop does not know of.
import { core } from "../internal/core.ts";
import { nodeError, notSupported } from "../internal/errors.ts";
import { Module } from "./commonjs.ts";
import { withPlace } from "./compile.ts";
import { nameOf } from "./file-url.ts";
import { createRecord } from "./formats.ts";
import { loadWithHooks, type Resolved, resolveWithHooks } from "./hooks.ts";
import { type Attributes, type ModuleId, type Namespace, ops } from "./ops.ts";
import { type ModuleRecord, SourceModule, SyntheticModule, statusOf } from "./records.ts";
import { resolveImport, whileLoading } from "./resolve.ts";
import { readForImport } from "./source.ts";

const REJECTED = 2;
const MISSING_EXPORT = /^The requested module '(.*)' does not provide an export named '(.*)'$/;

const recordsByUrl = new Map<string, ModuleRecord>();
const facades = new WeakMap<ModuleRecord, Namespace>();

export function resolveUrl(specifier: string, parentURL: string, attributes?: Attributes): Resolved {
  const standard = (specifier: string, from = parentURL) => resolveImport(specifier, from);
  return resolveWithHooks(specifier, { kind: "import", parentURL, attributes }, standard);
}

const isKind = (record: ModuleRecord | undefined, kind: string) =>
  record instanceof SyntheticModule && record.exports.kind === kind;

/** Unlike Node, we do not insist on `with { type: "json" }`. */
function checkAttributes(record: ModuleRecord, attributes: Attributes): void {
  for (const [key, value] of Object.entries(attributes)) {
    if (key !== "type" || value !== "json") {
      const message = `Import attribute "${key}" with value "${value}" is not supported in ${record.url}`;
      throw nodeError(TypeError, "ERR_IMPORT_ATTRIBUTE_UNSUPPORTED", message);
    }
    if (!isKind(record, "json")) {
      throw nodeError(
        TypeError,
        "ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE",
        `Module "${record.url}" is not of type "json"`,
      );
    }
  }
}

export function loadRecord(specifier: string, parentUrl: string, attributes: Attributes = {}): ModuleRecord {
  const resolved = resolveUrl(specifier, parentUrl, attributes);
  let record = recordsByUrl.get(resolved.url);
  record ??= createRecord(resolved.url, loadWithHooks(resolved, { kind: "import", attributes }, readForImport));
  recordsByUrl.set(resolved.url, record);
  checkAttributes(record, attributes);
  return record;
}

export function phaseNotSupported(): Error {
  return notSupported("`import source` or `import defer`", "use a plain import, or WebAssembly.compile()");
}

export function missingExport(specifier: string, name: string, from?: ModuleRecord): string {
  if (!isKind(from, "commonjs"))
    return `The requested module '${specifier}' does not provide an export named '${name}'`;
  return `Named export '${name}' not found. The requested module '${specifier}' is a CommonJS module, \
which may not support all module.exports as named exports.
CommonJS modules can always be imported via the default export, for example using:

import pkg from '${specifier}';
const { ${name} } = pkg;
`;
}

/** False if it has only learnt of one more export, and must be called again. */
function tryToLink(root: ModuleRecord, graph: Set<SourceModule>): boolean {
  try {
    ops.op_link_module(root.id);
    return true;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const [, specifier, name] = MISSING_EXPORT.exec(error.message) ?? [];
    if (name === undefined) throw withPlace(error);
    const importerUrl = ops.op_syntax_error_place(error)?.place.name;
    const from = [...graph].find(({ url }) => url === importerUrl)?.dependencies.get(specifier);
    if (from instanceof SyntheticModule && from.admit(name)) return false;
    error.message = missingExport(specifier, name, from);
    throw withPlace(error);
  }
}

function loadDependencies(graph: Set<SourceModule>): void {
  // The set grows as it is walked, so a long chain of imports needs no deep stack.
  for (const module of graph) {
    for (const { specifier, attributes, evaluates } of ops.op_module_requests(module.id)) {
      if (!evaluates) throw phaseNotSupported();
      const dependency = module.dependencies.get(specifier) ?? loadRecord(specifier, module.url, attributes);
      module.dependencies.set(specifier, dependency);
      if (statusOf(dependency) === "unlinked" && dependency instanceof SourceModule) graph.add(dependency);
    }
  }
}

function link(root: ModuleRecord): void {
  if (statusOf(root) !== "unlinked") return;
  const graph = new Set(root instanceof SourceModule ? [root] : []);
  try {
    loadDependencies(graph);
    while (!tryToLink(root, graph));
  } finally {
    // None of these has run, so the snippet may mend a file and import it again.
    for (const module of graph) if (statusOf(module) === "unlinked") recordsByUrl.delete(module.url);
  }
}

/** Links a module, and tells whether it or one that it imports has top-level `await`. */
export function isAsyncGraph(record: ModuleRecord): boolean {
  link(record);
  return ops.op_module_graph_is_async(record.id);
}

/** Links a module and starts it. The promise settles when its top-level `await`s have. */
export function evaluate(record: ModuleRecord): Promise<void> {
  link(record);
  return ops.op_evaluate_module(record.id);
}

export async function importDynamically(
  specifier: string,
  parentUrl: string,
  attributes: Attributes,
): Promise<Namespace> {
  // The importer runs to its end first: it may itself be part of the graph.
  await undefined;
  const { record, evaluation } = whileLoading(() => {
    const record = loadRecord(specifier, parentUrl, attributes);
    return { record, evaluation: evaluate(record) };
  });
  await evaluation;
  return ops.op_module_namespace(record.id);
}

/** V8 cannot enter a module that is in the middle of running. */
function refuseCycles(root: ModuleRecord, requiredFrom?: string): void {
  const cycleError = (what: string, from?: string) =>
    nodeError(Error, "ERR_REQUIRE_CYCLE_MODULE", `Cannot ${what} in a cycle.${from ? ` (from ${from})` : ""}`);
  if (statusOf(root) === "evaluating") throw cycleError(`require() ES Module ${nameOf(root.url)}`, requiredFrom);
  const graph = new Set([root]);
  for (const module of graph) {
    if (!(module instanceof SourceModule) || statusOf(module) !== "linked") continue;
    for (const [specifier, dependency] of module.dependencies) {
      if (isKind(dependency, "commonjs") && Module._cache[nameOf(dependency.url)]?.loaded === false) {
        throw cycleError(`import CommonJS Module ${specifier}`, nameOf(module.url));
      }
      if (statusOf(dependency) === "evaluating") throw cycleError(`import Module ${specifier}`, nameOf(module.url));
      graph.add(dependency);
    }
  }
}

function evaluateNow(record: ModuleRecord, requiredFrom?: string): Namespace {
  link(record);
  refuseCycles(record, requiredFrom);
  if (ops.op_module_graph_is_async(record.id)) {
    const message = "require() cannot be used on an ESM graph with top-level await. Use import() instead.";
    const from = requiredFrom ? `\n  From ${requiredFrom}` : "";
    throw nodeError(Error, "ERR_REQUIRE_ASYNC_MODULE", `${message}${from}\n  Requiring ${nameOf(record.url)}`);
  }
  const evaluation = ops.op_evaluate_module(record.id);
  const [state, reason] = core.getPromiseDetails(evaluation);
  if (state === REJECTED) {
    evaluation.catch(() => {});
    throw reason;
  }
  return ops.op_module_namespace(record.id);
}

export function importNow(specifier: string, parentUrl: string): Namespace {
  return evaluateNow(loadRecord(specifier, parentUrl), nameOf(parentUrl));
}

/** The same live exports, with the mark by which compiled CommonJS knows to take `default`. */
function markedAsEsModule(record: ModuleRecord): Namespace {
  const code = 'export * from "original"; export { default } from "original"; export const __esModule = true;';
  const facade = new SourceModule(record.url, ops.op_compile_module(code, record.url));
  facade.dependencies.set("original", record);
  return evaluateNow(facade);
}

/** What `require` gives for an ES module. `id` is used only if that URL is not loaded yet. */
export function requireEsModule(url: string, id: ModuleId, requiredFrom?: string): unknown {
  const known = recordsByUrl.get(url);
  const record = known instanceof SourceModule ? known : new SourceModule(url, id);
  recordsByUrl.set(url, record);
  const namespace = evaluateNow(record, requiredFrom);
  if ("module.exports" in namespace) return namespace["module.exports"];
  if (!("default" in namespace) || "__esModule" in namespace) return namespace;
  if (!facades.has(record)) facades.set(record, markedAsEsModule(record));
  return facades.get(record);
}

export function syncBuiltinESMExports(): void {
  for (const record of recordsByUrl.values()) {
    if (record instanceof SyntheticModule && record.exports.kind === "builtin") record.refresh();
  }
}

import { isBuiltin } from "../internal/builtins.ts";
import { bundledPackage } from "../internal/bundled-packages.ts";
import { denialError } from "../internal/denial.ts";
import { nodeError } from "../internal/errors.ts";
import path from "../node/path/index.ts";
import { URL } from "../web/standard.ts";
import { configuredPackage, type PackageGlobal, prefersConfigured } from "./configured.ts";
import { nameOf, pathOf, urlOf } from "./file-url.ts";
import { ops, type Query, type Resolution, type Unresolved } from "./ops.ts";

export const BUNDLED_SCHEME = "bundled:";
export const TYPESCRIPT_FILE = /\.([cm]?ts|tsx)$/;

const PATH_SPECIFIER = /^(\/|\.\.?(\/|$))/;
const URL_SPECIFIER = /^[a-z][a-z\d+.-]*:/i;
const NODE_EXTENSIONS = [".js", ".json", ".node"];
const EXTRA_EXTENSIONS = [".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts"];

let loadDepth = 0;

/** What the resolver learns about files lasts for one outermost load: between two, the snippet may change them. */
export function whileLoading<T>(load: () => T): T {
  if (loadDepth++ === 0) ops.op_forget_resolutions();
  try {
    return load();
  } finally {
    loadDepth--;
  }
}

export const isPathSpecifier = (specifier: string) => PATH_SPECIFIER.test(specifier);

export function lookUp(query: Omit<Query, "extensions">, known = NODE_EXTENSIONS): Resolution {
  // Beside config.json, a TypeScript file's "./config" means config.ts.
  const preferred = TYPESCRIPT_FILE.test(query.importer) ? [".js", ".ts", ".tsx"] : [];
  const extensions = [...new Set([...preferred, ...known, ...EXTRA_EXTENSIONS])];
  return whileLoading(() => {
    const configured = query.roots ? undefined : configuredPackage(query.specifier);
    if (configured && prefersConfigured(query.importer)) return lookInConfigured(configured, { ...query, extensions });
    const found = ops.op_resolve_module({ ...query, extensions });
    const isAbsent = found.outcome === "missing" && found.absentPackage !== null;
    return configured && isAbsent ? lookInConfigured(configured, { ...query, extensions }) : found;
  });
}

function lookInConfigured({ directory, failure }: PackageGlobal, query: Query): Resolution {
  if (failure) return { outcome: "missing", absentPackage: null, hint: failure[0].toUpperCase() + failure.slice(1) };
  const importer = `${directory}/noop.js`;
  const found = ops.op_resolve_module({ ...query, importer });
  // Unlike in Node, it can be required even if its `exports` has only the condition "import".
  const isImportOnly = found.outcome === "invalid" && found.code === "ERR_PACKAGE_PATH_NOT_EXPORTED";
  return isImportOnly ? ops.op_resolve_module({ ...query, importer, kind: "import" }) : found;
}

function remedy({ absentPackage, hint }: Unresolved & { outcome: "missing" }): string {
  if (hint !== null) return `\n${hint}`;
  if (absentPackage === null) return "";
  const load = `require("module").createRequire("/tmp/npm/")("${absentPackage}")`;
  return `\nTo use it and leave the project as it is, run \`npm install --prefix /tmp/npm ${absentPackage}\` and load it \
with ${load}. For good, the user can put "packages": {"${absentPackage}": "*"} in .pi/pi-run-code.json, \
or in a Node.js project you can run \`npm install ${absentPackage}\`.`;
}

function refusal(failure: Exclude<Unresolved, { outcome: "missing" }>, importer?: string): Error {
  if (failure.outcome === "denied") return denialError(failure.denial, "open", { path: failure.path });
  const { code, message } = failure;
  const isTypeError = code === "ERR_PACKAGE_IMPORT_NOT_DEFINED" || code === "ERR_INVALID_MODULE_SPECIFIER";
  return nodeError(isTypeError ? TypeError : Error, code, importer ? `${message} imported from ${importer}` : message);
}

export function requireError(failure: Unresolved, request: string, requireStack: string[]): Error {
  if (failure.outcome !== "missing") return refusal(failure, request.startsWith("#") ? requireStack[0] : undefined);
  const stack = requireStack.length > 0 ? `\nRequire stack:\n- ${requireStack.join("\n- ")}` : "";
  const error = new Error(`Cannot find module '${request}'${stack}${remedy(failure)}`);
  return Object.assign(error, { code: "MODULE_NOT_FOUND", requireStack });
}

function importError(failure: Unresolved, specifier: string, importer: string): Error {
  if (failure.outcome !== "missing") return refusal(failure, importer);
  const notFound = (what: string) =>
    nodeError(Error, "ERR_MODULE_NOT_FOUND", `Cannot find ${what} imported from ${importer}${remedy(failure)}`);
  if (failure.absentPackage !== null) return notFound(`package '${failure.absentPackage}'`);
  if (!isPathSpecifier(specifier)) return notFound(`module '${specifier}'`);
  const filename = path.resolve(path.dirname(importer), specifier);
  return Object.assign(notFound(`module '${filename}'`), { url: urlOf(filename) });
}

export function unknownBuiltin(specifier: string): Error {
  return nodeError(Error, "ERR_UNKNOWN_BUILTIN_MODULE", `No such built-in module: ${specifier}`);
}

function findImport(specifier: string, importer: string): string {
  const found = lookUp({ specifier, importer, kind: "import" });
  if (found.outcome !== "found") throw importError(found, specifier, importer);
  return found.path.startsWith("node:") ? found.path : urlOf(found.path);
}

/** The URL of the module that `import` loads. */
export function resolveImport(specifier: string, parentUrl: string): string {
  if (isBuiltin(specifier)) return specifier.startsWith("node:") ? specifier : `node:${specifier}`;
  if (bundledPackage(specifier) !== undefined) return BUNDLED_SCHEME + specifier;
  const isUrl = URL_SPECIFIER.test(specifier);
  if (!isUrl && !parentUrl.startsWith("file:") && !(isPathSpecifier(specifier) && URL.canParse(specifier, parentUrl))) {
    const reason = "Invalid relative URL or base scheme is not hierarchical.";
    const message = `Failed to resolve module specifier "${specifier}" from "${parentUrl}": ${reason}`;
    throw nodeError(TypeError, "ERR_UNSUPPORTED_RESOLVE_REQUEST", message);
  }
  const needsParsing =
    isUrl || (isPathSpecifier(specifier) && (/[%?#\\]/.test(specifier) || !parentUrl.startsWith("file:")));
  if (!needsParsing) return findImport(specifier, pathOf(parentUrl));

  const { protocol, href, pathname, search, hash } = new URL(specifier, isUrl ? undefined : parentUrl);
  if (protocol !== "file:") return href;
  if (/%2f|%5c/i.test(pathname)) {
    const message = `Invalid module "${pathname}" must not include encoded "/" or "\\" characters`;
    throw nodeError(TypeError, "ERR_INVALID_MODULE_SPECIFIER", `${message} imported from ${nameOf(parentUrl)}`);
  }
  return findImport(pathOf(href), nameOf(parentUrl)) + search + hash;
}

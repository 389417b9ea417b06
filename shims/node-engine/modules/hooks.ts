// What `import` needs beyond Node's own rules: TypeScript, our resolver's leniency, and the bundled zx.
// These run on the main thread, or on Node 20 in a thread of their own, where `next` gives promises.
import { readFileSync } from "node:fs";
import type { LoadFnOutput, LoadHookContext, ResolveFnOutput, ResolveHookContext } from "node:module";
import { transpile } from "../../modules/compile.ts";
import {
  configuredPackage,
  configurePackages,
  type PackageGlobal,
  prefersConfigured,
} from "../../modules/configured.ts";
import { nameOf, pathOf } from "../../modules/file-url.ts";
import { BUNDLED_SCHEME, resolveImport } from "../../modules/resolve.ts";

type Eventually<T> = T | Promise<T>;

export interface Setup {
  bundled: string[];
  exportNames: string[];
  configured: PackageGlobal[];
  snippetFile: string;
}

/** The global through which a generated module reaches a bundled package. */
export const BUNDLED_KEY = "pi-run-code.bundled";
export const TRANSPILED_FILE = /\.([cm]?ts|[jt]sx)$/;
const NOT_FOUND = ["ERR_MODULE_NOT_FOUND", "ERR_UNSUPPORTED_DIR_IMPORT"];

let setup: Setup;

export function initialize(given: Setup): void {
  setup = given;
  configurePackages(given.configured, given.snippetFile);
}

export function transpileFile(filename: string, url: string, hint?: string | null) {
  const isModule = filename.endsWith(".mts") || hint?.startsWith("module");
  return transpile({ source: readFileSync(filename, "utf8"), filename, url }, isModule ? "module" : undefined);
}

/** `require` has its own additions. */
const isForImport = ({ conditions }: { conditions: string[] }) => !new Set(conditions).has("require");

/** Unlike Node, we do not insist on `with { type: "json" }`. */
function allowJson(found: ResolveFnOutput): ResolveFnOutput {
  return found.url.endsWith(".json") ? { ...found, importAttributes: { type: "json" } } : found;
}

export function resolve(
  specifier: string,
  context: ResolveHookContext,
  next: (specifier: string, context: ResolveHookContext) => Eventually<ResolveFnOutput>,
): Eventually<ResolveFnOutput> {
  if (!isForImport(context)) return next(specifier, context);
  if (setup.bundled.includes(specifier)) return { url: BUNDLED_SCHEME + specifier, shortCircuit: true };
  const { parentURL = "" } = context;
  const byOurRules = () => allowJson({ url: resolveImport(specifier, parentURL), shortCircuit: true });
  const lookFurther = (error: NodeJS.ErrnoException) => {
    if (!NOT_FOUND.includes(error.code ?? "") || !parentURL.startsWith("file:")) throw error;
    return byOurRules();
  };
  if (configuredPackage(specifier) && prefersConfigured(nameOf(parentURL))) return byOurRules();
  try {
    const found = next(specifier, context);
    return found instanceof Promise ? found.then(allowJson, lookFurther) : allowJson(found);
  } catch (error) {
    return lookFurther(error as Error);
  }
}

export function load(
  url: string,
  context: LoadHookContext,
  next: (url: string, context: LoadHookContext) => Eventually<LoadFnOutput>,
): Eventually<LoadFnOutput> {
  if (url.startsWith(BUNDLED_SCHEME)) {
    const exports = `globalThis[Symbol.for("${BUNDLED_KEY}")]("${url.slice(BUNDLED_SCHEME.length)}")`;
    const source = `const all = ${exports}; export default all; export const { ${setup.exportNames} } = all;`;
    return { format: "module", source, shortCircuit: true };
  }
  const filename = url.startsWith("file:") ? pathOf(url) : "";
  if (!isForImport(context) || !TRANSPILED_FILE.test(filename)) return next(url, context);
  const { code, format } = transpileFile(filename, url, context.format);
  return { format, source: code, shortCircuit: true };
}

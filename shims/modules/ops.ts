import { bindOps } from "../internal/core.ts";
import type { Denial } from "../internal/denial.ts";

/** A module's index in the worker's table of V8 modules. */
export type ModuleId = number;
export type ModuleStatus = "unlinked" | "linked" | "evaluating" | "evaluated" | "errored";
export type Format = "commonjs" | "module";
export type Attributes = Record<string, string | undefined>;
export type Namespace = Record<string, unknown>;

export interface ModuleRequest {
  specifier: string;
  attributes: Attributes;
  /** False for `import source` and `import defer`. */
  evaluates: boolean;
}

export interface Query {
  specifier: string;
  importer: string;
  kind: "require" | "import";
  extensions: string[];
  /** Where to look for packages, in place of each `node_modules` above the importer. */
  roots?: string[];
}

export type Unresolved =
  | { outcome: "denied"; denial: Denial; path: string }
  | { outcome: "missing"; absentPackage: string | null; hint: string | null }
  | { outcome: "invalid"; code: string; message: string };
export type Resolution = { outcome: "found"; path: string } | Unresolved;

export interface PackageScope {
  manifest: string;
  format: Format | null;
}

export interface Place {
  name: string;
  line: number;
  column: number;
}

export type Transpiled =
  { code: string; format: Format } | { message: string; position: { line: number; column: number } | null };

export const ops = bindOps<{
  op_resolve_module(query: Query): Resolution;
  op_package_scope(filename: string): PackageScope | null;
  op_forget_resolutions(): void;
  /** Keeps the source map under the name that the script will have: `filename`, or `url` for an ES module. */
  op_transpile_module(input: {
    source: string;
    jsx: boolean;
    format?: Format;
    filename: string;
    url: string;
  }): Transpiled;
  op_compile_commonjs(code: string, filename: string): (...args: unknown[]) => unknown;
  op_compile_module(code: string, url: string): ModuleId;
  op_synthetic_module(url: string, exportNames: string[]): ModuleId;
  op_set_module_exports(id: ModuleId, namesAndValues: unknown[]): void;
  op_module_requests(id: ModuleId): ModuleRequest[];
  op_module_status(id: ModuleId): ModuleStatus;
  op_link_module(id: ModuleId): void;
  op_evaluate_module(id: ModuleId): Promise<void>;
  op_module_namespace(id: ModuleId): Namespace;
  op_module_graph_is_async(id: ModuleId): boolean;
  op_syntax_error_place(error: Error): { place: Place; text: string } | null;
}>();

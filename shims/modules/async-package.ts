import { evaluate, isAsyncGraph, loadRecord } from "./esm.ts";
import { urlOf } from "./file-url.ts";
import { type Namespace, ops } from "./ops.ts";
import { declaredFormat } from "./source.ts";

/** Imports a file that `require` could not load, because its graph has top-level `await`. */
export function startIfAsync(file: string, importer: string): Promise<Namespace> | undefined {
  if (declaredFormat(file) !== "module") return undefined;
  const record = loadRecord(urlOf(file), urlOf(importer));
  return isAsyncGraph(record) ? evaluate(record).then(() => ops.op_module_namespace(record.id)) : undefined;
}

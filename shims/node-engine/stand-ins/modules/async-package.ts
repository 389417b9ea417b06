import { urlOf } from "../../../modules/file-url.ts";
import { type Namespace, ops } from "../../../modules/ops.ts";
import { importFromSnippet } from "../../modules/index.ts";

/** Node does not tell ahead whether a graph has top-level `await`, so every ES module is imported. */
export function startIfAsync(file: string): Promise<Namespace> | undefined {
  const isModule = file.endsWith(".mjs") || (file.endsWith(".js") && ops.op_package_scope(file)?.format === "module");
  return isModule ? importFromSnippet(urlOf(file)) : undefined;
}

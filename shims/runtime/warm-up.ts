import { snippetScope } from "../modules/index.ts";
import { format } from "../node/util/index.ts";
import { describeValue } from "./display.ts";
import type { SnippetFunction } from "./snippet-host.ts";

/** Runs, in a spare, the code that most runs need. It must leave no trace that a snippet could see. */
export function warmUp(_sample: SnippetFunction): void {
  void snippetScope;
  describeValue({ list: [1, "two"] });
  format("%s", "text", { list: [1, "two"] });
}

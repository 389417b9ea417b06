// Finds the text of the call that failed, for the message of `assert.ok`.

import loaders from "shims:loaders";
import { bindOps } from "../../internal/core.ts";
import { SNIPPET_NAME } from "../../runtime/stack.ts";
import { attempt } from "../util/printer/identity.ts";

const ops = bindOps<{
  op_caller_place(): { name: string; line: number; column: number } | null;
  op_snippet_text(): string;
}>();

/** Strings are taken whole, so that the punctuation in them does not count. */
const TOKEN = /(["'`])(?:\\.|(?!\1).)*\1|[();]/g;

function sourceOf(name: string): string | undefined {
  if (name === SNIPPET_NAME) return ops.op_snippet_text();
  const fs = loaders.fs?.() as typeof import("node:fs");
  return attempt(() => fs.readFileSync(name.startsWith("file:") ? new URL(name) : name, "utf8"));
}

/** Like Node, this looks at one line only. */
function callAt(line: string, column: number): string {
  let start = column;
  while (start > 0 && /[\p{ID_Continue}$.'"[\]]/u.test(line[start - 1])) start--;
  let depth = 0;
  for (const { 0: token, index } of line.slice(column).matchAll(TOKEN)) {
    if (token === "(") depth++;
    if (token === ")" && --depth <= 0) return line.slice(start, column + index + 1);
    if (token === ";" && depth === 0) return line.slice(start, column + index);
  }
  return line.slice(start);
}

export function callingExpression(): string | undefined {
  const place = ops.op_caller_place();
  const line = place && sourceOf(place.name)?.split(/\r?\n/, place.line)[place.line - 1];
  if (!place || !line) return undefined;
  const call = callAt(line, place.column - 1);
  return call.replace(/(?![\t\x7f-\x9f])\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1)) || undefined;
}

// util.parseEnv

import { validateString } from "../../internal/validate.ts";

/** A name, then a quoted value that may span lines or a bare one, then the rest of the line. */
const ASSIGNMENT = /^[ \t]*(?:export +)?([^#=\s][^=\n]*)=[ \t]*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|(["'`].*|[^#\n]*)).*/gm;

export function parseEnv(content: string): Record<string, string> {
  validateString(content, "content");
  const variables = new Map<string, string>();
  for (const [, name, double, single, backtick, bare] of content.replaceAll("\r", "").matchAll(ASSIGNMENT)) {
    variables.set(name.trim(), double?.replaceAll("\\n", "\n") ?? single ?? backtick ?? bare.trim());
  }
  const sorted = [...variables].sort(([left], [right]) => (left < right ? -1 : 1));
  return Object.setPrototypeOf(Object.fromEntries(sorted), null);
}

// The globs of `fd` and `rg`. Node's own passes over a leading dot, and is compiled anew for each path.
import { basename } from "node:path";

const PARTS = /\\(.)|(?<=^|[/{,])\*\*(\/|$)|\[([!^]?)(\]?[^\]]*)\]|./gsu;

function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function asRegExp(glob: string, ignoreCase: boolean): RegExp {
  let depth = 0;
  const source = glob.replace(PARTS, (part, escaped?: string, slash?: string, not?: string, members?: string) => {
    if (slash !== undefined) return slash ? "(?:.*/)?" : ".*";
    if (members !== undefined) return `[${not ? "^/" : ""}${literally(members)}]`;
    if (part === "*") return "[^/]*";
    if (part === "?") return "[^/]";
    if (part === "{") depth++;
    if (depth === 0 || !"{,}".includes(part)) return part === "[" ? part : literally(escaped ?? part);
    if (part === "}") depth--;
    return { "{": "(?:", ",": "|" }[part] ?? ")";
  });
  try {
    return new RegExp(`^${source}$`, ignoreCase ? "isu" : "su");
  } catch {
    throw new Error(
      `Invalid glob '${glob}': a [ or { is not closed, or a range is backwards. Put \\ before a literal one.`,
    );
  }
}

/** With no slash, a glob matches a name at any depth. A directory's path may end in a slash. */
export function globMatcher(glob: string, ignoreCase = false): (path: string) => boolean {
  const relative = glob.replace(/^(\.\/)+/, "");
  const pattern = asRegExp(relative.replace(/^\/+/, ""), ignoreCase);
  return (path) => pattern.test(relative.includes("/") ? path.replace(/\/$/, "") : basename(path));
}

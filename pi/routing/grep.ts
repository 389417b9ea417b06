// Pi's `grep` always searches this machine, so this replaces all of it, and words the result as it does.
import { basename, dirname } from "node:path";
import { StringDecoder } from "node:string_decoder";
import {
  type AgentToolResult,
  DEFAULT_MAX_BYTES,
  formatSize,
  type GrepToolDetails,
  type GrepToolInput,
  truncateHead,
  truncateLine,
} from "@earendil-works/pi-coding-agent";
import type { Call } from "./call.ts";
import { EXISTS, READABLE } from "./files.ts";
import { globMatcher } from "./glob.ts";
import { codeOf, Script } from "./script.ts";
import { WALK, walked } from "./walk.ts";

const MATCHES = 100;
const LINE_CHARACTERS = 500;
const MAX_CONTEXT = 1e6;

/**
 * Lists the files, unless the path is one, and then searches those that it is sent. In UTF-8, `grep -I` would also drop
 * the lines of another encoding, so the text files are picked first.
 */
const GREP = `${WALK}
  ${EXISTS}; ${READABLE}
  if [ -d "$1" ]; then cd "$1" && walk '-type f'; else cd "$2"; fi || exit
  literal=$3 pattern=$4 perl=$5 posix=$6; shift 6
  export LC_ALL=C.UTF-8
  texts() { LC_ALL=C xargs -0 -r grep -Il '' -- 2>/dev/null | tr '\\n' '\\0'; }
  if command -v rg >/dev/null; then set -- rg --no-config --no-heading -j1 $literal "$@"; texts() { cat; }
  elif [ "$literal" ]; then set -- grep -a -F "$@"
  elif echo | grep -P '' >/dev/null 2>&1; then set -- grep -a -P "$@"; pattern=$perl
  else set -- grep -a -E "$@"; pattern=$posix
  fi
  echo | "$@" -e "$pattern" - >/dev/null
  [ $? -le 1 ] || exit 2
  command -v xargs >/dev/null || { echo "xargs is missing" >&2; exit 2; }
  pause
  texts | xargs -0 -r "$@" -H -n -e "$pattern" -- 2>/dev/null | cut -b -8192`;

interface Line {
  file: string;
  number: number;
  isMatch: boolean;
  text: string;
}

/** Perl's syntax lacks the edges of a word that `rg` has, and knows only ASCII's letters unless it is told. */
function asPerl(pattern: string): string {
  const edges: Record<string, string> = { "\\<": "\\b(?=\\w)", "\\>": "\\b(?<=\\w)" };
  return `(*UCP)${pattern.replace(/\[(?:\\.|[^\]\\])+\]|\\./g, (part) => edges[part] ?? part)}`;
}

/** The commonest parts of Perl's syntax, for a grep that has only POSIX's. */
function asPosix(pattern: string): string {
  const classes: Record<string, string> = { d: "0-9", s: "[:space:]", w: "[:alnum:]_" };
  const bracket = (inside: string) => {
    const moved = (character: string) => (inside.includes(`\\${character}`) ? character : "");
    const rest = inside.replace(/\\(.)/g, (_, next) => classes[next] ?? ("]-".includes(next) ? "" : next));
    return moved("]") + rest + moved("-");
  };
  const parts = /\[(\^?)((?:\[:\w+:\]|\\.|[^\]\\])+)\]|\\(.)|\(\?:|([*+?}])\?/g;
  return pattern.replace(parts, (whole, not?: string, inside?: string, escaped?: string, lazy?: string) => {
    if (inside) return `[${not}${bracket(inside)}]`;
    if (!escaped) return lazy ?? "(";
    const members = classes[escaped.toLowerCase()];
    if (members) return `[${escaped in classes ? "" : "^"}${members}]`;
    return escaped === "t" ? "\t" : whole;
  });
}

/** A file's name can itself hold `:1:`, so only a name that was searched will do. */
function parse(line: string, files: Set<string>): Line | undefined {
  for (const { index, 1: mark, 2: number } of line.matchAll(/(?=([:-])(\d+)\1)/g)) {
    const file = line.slice("./".length, index);
    if (!files.has(file)) continue;
    return { file, number: Number(number), isMatch: mark === ":", text: line.slice(index + number.length + 2) };
  }
  return undefined;
}

async function* linesOf(script: Script, files: Set<string>): AsyncGenerator<Line> {
  const decoder = new StringDecoder();
  let unfinished = "";
  for await (const chunk of script.output()) {
    const lines = (unfinished + decoder.write(chunk)).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines.flatMap((line) => parse(line, files) ?? []);
  }
}

/** As with `rg`, a glob that begins with `!` leaves out what it matches, directories too. */
function fileFilter(glob: string | undefined): (file: string) => boolean {
  if (!glob) return () => true;
  if (!glob.startsWith("!")) return globMatcher(glob);
  const matches = globMatcher(glob.slice(1).replace(/\/$/, ""));
  const isKept = (path: string): boolean => path === "." || (!matches(path) && isKept(dirname(path)));
  return isKept;
}

async function search(call: Call, path: string, input: GrepToolInput, context: number): Promise<AsyncIterable<Line>> {
  const { pattern, glob, literal, ignoreCase } = input;
  const isWanted = fileFilter(glob);
  const flags = [...(ignoreCase ? ["-i"] : []), ...(context > 0 ? ["-C", String(context)] : [])];
  const args = [path, dirname(path), literal ? "-F" : "", pattern, asPerl(pattern), asPosix(pattern), ...flags];
  const script = await Script.start(call, {
    text: GREP,
    args,
    label: `grep ${path}`,
    needs: { read: path },
    stdin: true,
  });
  const listing = await script.untilPause().catch((error) => {
    throw codeOf(error) === "ENOENT" ? new Error(`Path not found: ${path}`) : error;
  });
  const files = listing?.length ? walked(listing, [""]).filter(isWanted) : [basename(path)];
  // The search may have found enough before it has taken all of this.
  void script.send(Buffer.from(files.map((file) => `./${file}\0`).join("")));
  return linesOf(script, new Set(files));
}

export async function grep(
  call: Call,
  path: string,
  input: GrepToolInput,
): Promise<AgentToolResult<GrepToolDetails | undefined>> {
  const limit = Math.max(1, Math.floor(input.limit ?? MATCHES));
  const context = Math.min(Math.max(0, Math.floor(input.context ?? 0)), MAX_CONTEXT);
  const details: GrepToolDetails = {};
  const rows: string[] = [];
  let [matches, bytes] = [0, 0];
  /** After the last match that is shown, only its own context is. */
  let last: Line | undefined;
  for await (const line of await search(call, path, input, context)) {
    const { file, number, isMatch } = line;
    if (last && isMatch) details.matchLimitReached = limit;
    if (last && (file !== last.file || number > last.number + context)) {
      if (details.matchLimitReached) break;
      continue;
    }
    const { text, wasTruncated } = truncateLine(line.text.replace(/\r$/, ""), LINE_CHARACTERS);
    if (wasTruncated) details.linesTruncated = true;
    const row = isMatch && !last ? `${file}:${number}: ${text}` : `${file}-${number}- ${text}`;
    if (bytes <= 2 * DEFAULT_MAX_BYTES) rows.push(row);
    bytes += row.length;
    if (isMatch && ++matches === limit) last = line;
  }
  if (rows.length === 0) return { content: [{ type: "text", text: "No matches found" }], details: undefined };

  const truncation = truncateHead(rows.join("\n"), { maxLines: Number.MAX_SAFE_INTEGER });
  if (truncation.truncated) details.truncation = truncation;
  const notices = [
    details.matchLimitReached && `${limit} matches limit reached. Use limit=${limit * 2} for more, or refine pattern`,
    details.truncation && `${formatSize(DEFAULT_MAX_BYTES)} limit reached`,
    details.linesTruncated && `Some lines truncated to ${LINE_CHARACTERS} chars. Use read tool to see full lines`,
  ].filter(Boolean);
  if (notices.length === 0) return { content: [{ type: "text", text: truncation.content }], details: undefined };
  return { content: [{ type: "text", text: `${truncation.content}\n\n[${notices.join(". ")}]` }], details };
}

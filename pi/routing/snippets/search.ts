// Runs as a snippet. The environment needs only sh, find, xargs, cut and grep; git and rg are used if it has them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { stat } from "node:fs/promises";
import { basename, dirname, matchesGlob } from "node:path";

const SKIPPED = ["-name", ".git", "-o", "-name", "node_modules"];
/** Further ignored directories are walked, and then left out. */
const MAX_PRUNED = 200;
const MAX_BYTES = 100 * 1024;

/** What a script prints, piece by piece. Any status but 0 is a failure. */
async function* printed(script: string, args: string[], cwd: string, separator: string, input = "") {
  const child = spawn("sh", ["-c", script, "sh", ...args], { cwd });
  const closed = once(child, "close");
  closed.catch(() => {});
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(0, 2000);
  });
  child.stdin.on("error", () => {}).end(input);
  let unfinished = "";
  for await (const chunk of child.stdout.setEncoding("utf8")) {
    const pieces: string[] = (unfinished + chunk).split(separator);
    unfinished = pieces.pop() ?? "";
    yield* pieces;
  }
  const [status] = await closed;
  if (status !== 0) throw new Error(complaint.trim() || `the search ended with status ${status}`);
}

/** Directories end in a slash. One that is searched by name counts as wanted, even if git ignores it. */
async function ignoredByGit(directory: string): Promise<Set<string>> {
  const script = "{ git check-ignore -q . || git ls-files -zoi --exclude-standard --directory; } 2>/dev/null || :";
  return new Set(await Array.fromAsync(printed(script, [], directory, "\0")));
}

/** Paths from `directory`, for each set of tests that `find` is given. */
async function walk(directory: string, ...kinds: { tests: string[]; suffix: string }[]): Promise<string[]> {
  const ignored = await ignoredByGit(directory);
  const pruned = [...ignored]
    .filter((path) => path.endsWith("/"))
    .slice(0, MAX_PRUNED)
    .flatMap((path) => ["-o", "-path", `./${path.slice(0, -1).replace(/[*?[\\]/g, "\\$&")}`]);
  const isIgnored = (path: string): boolean =>
    ignored.has(path) || (dirname(path) !== "." && isIgnored(`${dirname(path)}/`));
  // Status 1 is a directory that cannot be read.
  const script = 'find . "$@" -print0 || [ $? = 1 ]';
  const lists = kinds.map(async ({ tests, suffix }) => {
    const args = ["(", ...SKIPPED, ...pruned, ")", "-prune", "-o", ...tests];
    const paths = await Array.fromAsync(printed(script, args, directory, "\0"));
    return paths.filter((path) => path !== ".").map((path) => path.slice("./".length) + suffix);
  });
  return (await Promise.all(lists)).flat().filter((path) => !isIgnored(path));
}

/** With no slash, a glob matches a name at any depth. */
function globMatcher(glob: string): (path: string) => boolean {
  // Node's `*` passes over a leading dot, and Pi's does not.
  const undotted = (text: string) => text.replace(/(?<!\.)\.(?!\.)/g, "\u2024");
  const pattern = undotted(glob.replace(/^(\.?\/)+/, ""));
  // Node compiles the glob anew for each path, so most are ruled out by their ending first.
  const ending = /[\w.-]*$/.exec(glob.slice(-100))?.[0] ?? "";
  return (path) =>
    path.replace(/\/$/, "").endsWith(ending) &&
    matchesGlob(undotted(glob.includes("/") ? path : basename(path)), pattern);
}

export async function find({ path, pattern, limit }: { path: string; pattern: string; limit: number }) {
  if (!(await stat(path)).isDirectory()) throw new Error(`Not a directory: ${path}`);
  const paths = await walk(path, { tests: ["-type", "d"], suffix: "/" }, { tests: ["!", "-type", "d"], suffix: "" });
  const matches = globMatcher(pattern.startsWith(`${path}/`) ? pattern.slice(path.length) : pattern);
  return paths.sort().values().filter(matches).take(limit).toArray();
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

const GREP = `
  literal=$1 pattern=$2 posix=$3; shift 3
  if command -v rg >/dev/null; then set -- rg --no-config --no-heading -j1 $literal "$@"
  elif [ "$literal" ]; then set -- grep -I -F "$@"
  elif echo | grep -P '' >/dev/null 2>&1; then set -- grep -I -P "$@"
  else set -- grep -I -E "$@"; pattern=$posix
  fi
  echo | "$@" -e "$pattern" - >/dev/null
  [ $? -le 1 ] || exit 2
  command -v xargs >/dev/null || { echo "xargs is missing" >&2; exit 2; }
  xargs -0 "$@" -H -n -e "$pattern" -- 2>/dev/null | cut -b -8192`;

export interface Query {
  path: string;
  pattern: string;
  glob?: string;
  ignoreCase?: boolean;
  literal?: boolean;
  context: number;
  limit: number;
}

interface Line {
  file: string;
  number: number;
  isMatch: boolean;
  text: string;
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

async function filesToSearch({ path, glob }: Query): Promise<[directory: string, files: string[]]> {
  if (!(await stat(path)).isDirectory()) return [dirname(path), [basename(path)]];
  const files = (await walk(path, { tests: ["-type", "f"], suffix: "" })).sort();
  if (!glob) return [path, files];
  const isNegated = glob.startsWith("!");
  const matches = globMatcher(isNegated ? glob.slice(1) : glob);
  return [path, files.filter((file) => matches(file) !== isNegated)];
}

export async function grep(query: Query) {
  const { pattern, context, limit } = query;
  const [directory, files] = await filesToSearch(query);
  const lines: Line[] = [];
  if (files.length === 0) return { lines, hasMore: false };

  const flags = [...(query.ignoreCase ? ["-i"] : []), ...(context > 0 ? ["-C", String(context)] : [])];
  const args = [query.literal ? "-F" : "", pattern, asPosix(pattern), ...flags];
  const searched = new Set(files);
  let last: Line | undefined;
  let matches = 0;
  let bytes = 0;
  for await (const text of printed(GREP, args, directory, "\n", files.map((file) => `./${file}\0`).join(""))) {
    const line = parse(text, searched);
    if (!line) continue;
    if (line.isMatch && ++matches > limit) return { lines, hasMore: true };
    if (line.isMatch) last = line;
    const leadsToUnshownMatch = matches === limit && (line.file !== last?.file || line.number > last.number + context);
    if (leadsToUnshownMatch) continue;
    lines.push(line);
    // Pi shows 500 characters of a line, and half of MAX_BYTES in all.
    bytes += line.file.length + Math.min(line.text.length, 500);
    if (bytes > MAX_BYTES) break;
  }
  return { lines, hasMore: false };
}

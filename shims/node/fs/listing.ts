// The entries of directories.
import { validateBoolean } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { join } from "../path/index.ts";
import { type Encoding, encodeName, needsRawName, toOptions, toPath } from "./arguments.ts";
import { abortable, type Work } from "./forms.ts";
import { tryStat } from "./metadata.ts";
import { checkedText, ops, type Path } from "./ops.ts";
import { Dirent } from "./stats.ts";

const DIGIT_ZERO = 48;

/** `listing` is what `op_fs_readdir` gave. */
export function parseListing(listing: string, directory: Path): Dirent<string>[] {
  const parts = listing.split("/");
  const entries: Dirent<string>[] = [];
  for (let i = 1; i < parts.length; i++)
    entries.push(new Dirent(parts[i], listing.charCodeAt(i - 1) - DIGIT_ZERO, directory));
  return entries;
}

export function listEntries(directory: Path, encoding?: Encoding, syscall = "scandir"): Dirent[] {
  const raw = needsRawName(encoding);
  const entries: Dirent[] = parseListing(checkedText(ops.op_fs_readdir(directory, raw), syscall, directory), directory);
  if (raw) for (const entry of entries) entry.name = encodeName(entry.name as string, encoding);
  return entries;
}

export function joinPaths(directory: Path, name: Path): Path {
  if (typeof directory === "string" && typeof name === "string") return join(directory, name);
  const asLatin1 = (path: Path) => Buffer.from(path).toString("latin1");
  return Buffer.from(join(asLatin1(directory), asLatin1(name)), "latin1");
}

/** The path of an entry that was listed in `encoding`. */
export function pathOf({ parentPath, name }: Dirent, encoding: Encoding): Path {
  const isEncoded = typeof name === "string" && needsRawName(encoding);
  return joinPaths(parentPath, isEncoded ? Buffer.from(name, encoding as BufferEncoding) : name);
}

function listNames(directory: Path, encoding: Encoding): (string | Buffer)[] {
  const raw = needsRawName(encoding);
  const names = checkedText(ops.op_fs_readdir(directory, raw), "scandir", directory).split("/").slice(1);
  return raw ? names.map((name) => encodeName(name, encoding)) : names;
}

/** Level by level, and through links to directories, as Node does it. */
function listTree(root: Path, encoding: Encoding, withFileTypes: boolean): (Path | Dirent)[] {
  const found: (Path | Dirent)[] = [];
  const queue: [directory: Path, relative?: Path][] = [[root]];
  for (const [directory, parent] of queue) {
    for (const entry of listEntries(directory, encoding)) {
      const relative = parent === undefined || withFileTypes ? entry.name : nested(parent, entry.name);
      found.push(withFileTypes ? entry : relative);
      if (!entry.isDirectory() && !entry.isSymbolicLink()) continue;
      const path = pathOf(entry, encoding);
      if (entry.isDirectory() || tryStat(path)?.isDirectory()) queue.push([path, relative]);
    }
  }
  return found;
}

function nested(parent: Path, name: Path): Path {
  return typeof parent === "string" ? `${parent}/${name}` : joinPaths(parent, name);
}

export function readdir(path: unknown, options?: unknown): Work<(Path | Dirent)[]> {
  const { encoding, signal, recursive, withFileTypes } = toOptions<{ recursive: unknown; withFileTypes: unknown }>(
    options,
  );
  const directory = toPath(path);
  if (recursive !== undefined && recursive !== null) validateBoolean(recursive, "options.recursive");
  return abortable<(Path | Dirent)[]>(signal, () => {
    if (recursive) return listTree(directory, encoding, !!withFileTypes);
    return withFileTypes ? listEntries(directory, encoding) : listNames(directory, encoding);
  });
}

// `cp`: files and whole trees.
import type { CopyOptions } from "node:fs";
import { describeReceived, nodeError } from "../../internal/errors.ts";
import { validateBoolean, validateFunction, validateObject } from "../../internal/validate.ts";
import { dirname, isAbsolute, resolve } from "../path/index.ts";
import { toPath, toThreeBits } from "./arguments.ts";
import { copyFile, mkdir, readlink, symlink, unlink } from "./entries.ts";
import { foundError } from "./errors.ts";
import { runSync, type Work } from "./forms.ts";
import { joinPaths, listEntries } from "./listing.ts";
import { chmod, statIfPresent, statOf, tryStat, utimes } from "./metadata.ts";
import { type Path, pathText } from "./ops.ts";
import type { Stats } from "./stats.ts";

type Settings = Required<Omit<CopyOptions, "filter">> & Pick<CopyOptions, "filter"> & { isSync?: boolean };

/** Yields what the filter returned, which may be a promise, and is given back its value. */
type Copying = Generator<unknown, void, unknown>;

const SWITCHES = {
  dereference: false,
  errorOnExist: false,
  force: true,
  preserveTimestamps: false,
  recursive: false,
  verbatimSymlinks: false,
};

const REFUSALS = {
  ERR_FS_CP_DIR_TO_NON_DIR: ["EISDIR", "Cannot overwrite non-directory with directory"],
  ERR_FS_CP_NON_DIR_TO_DIR: ["ENOTDIR", "Cannot overwrite directory with non-directory"],
  ERR_FS_CP_EEXIST: ["EEXIST", "Target already exists"],
  ERR_FS_CP_EINVAL: ["EINVAL", "Invalid src or dest"],
  ERR_FS_CP_FIFO_PIPE: ["EINVAL", "Cannot copy a FIFO pipe"],
  ERR_FS_CP_SOCKET: ["EINVAL", "Cannot copy a socket file"],
  ERR_FS_CP_SYMLINK_TO_SUBDIRECTORY: ["EINVAL", "Cannot overwrite symlink in subdirectory of self"],
  ERR_FS_CP_UNKNOWN: ["EINVAL", "Cannot copy an unknown file type"],
  ERR_FS_EISDIR: ["EISDIR", "Path is a directory"],
} as const;

function refusal(code: keyof typeof REFUSALS, message: string, path: Path): Error {
  const [errnoName, summary] = REFUSALS[code];
  return foundError(code, summary, { message, path: pathText(path), syscall: "cp", code: errnoName });
}

function toSettings(options: unknown = {}): Settings {
  validateObject(options, "options");
  const settings: Record<string, unknown> = { ...SWITCHES, ...options };
  for (const name of Object.keys(SWITCHES)) validateBoolean(settings[name], `options.${name}`);
  settings.mode = toThreeBits(settings.mode);
  if (settings.dereference && settings.verbatimSymlinks) {
    const message = 'Option "dereference" cannot be used in combination with option "verbatimSymlinks"';
    throw nodeError(TypeError, "ERR_INCOMPATIBLE_OPTION_PAIR", message);
  }
  if (settings.filter !== undefined) validateFunction(settings.filter, "options.filter");
  return settings as unknown as Settings;
}

const isSameFile = (a: Stats, b: Stats | undefined) => a.ino === b?.ino && a.dev === b.dev;

function isWithin(inner: string, outer: string): boolean {
  return `${resolve(inner)}/`.startsWith(resolve(outer).replace(/\/?$/, "/"));
}

function refuseMismatch(source: Path, dest: Path, from: Stats, to: Stats | undefined): void {
  if (!to) return;
  if (isSameFile(from, to)) throw refusal("ERR_FS_CP_EINVAL", "src and dest cannot be the same", dest);
  if (from.isDirectory() === to.isDirectory()) return;
  const [src, target] = [pathText(source), pathText(dest)];
  throw from.isDirectory()
    ? refusal("ERR_FS_CP_DIR_TO_NON_DIR", `cannot overwrite non-directory ${target} with directory ${src}`, dest)
    : refusal("ERR_FS_CP_NON_DIR_TO_DIR", `cannot overwrite directory ${target} with non-directory ${src}`, dest);
}

/** By the files themselves and not their names, since a link may lead back into the source. */
function refuseCopyIntoItself(source: Path, dest: Path, from: Stats): void {
  const sourceParent = dirname(resolve(pathText(source)));
  for (let above = dirname(resolve(pathText(dest))); above !== "/" && above !== sourceParent; above = dirname(above)) {
    if (!isSameFile(from, tryStat(above))) continue;
    throw refusal(
      "ERR_FS_CP_EINVAL",
      `cannot copy ${pathText(source)} to a subdirectory of self ${pathText(dest)}`,
      dest,
    );
  }
}

function* copy(source: Path, dest: Path, settings: Settings, isRoot: boolean): Copying {
  if (settings.filter && !(yield settings.filter(pathText(source), pathText(dest)))) return;
  const from = statOf(source, settings.dereference);
  const to = statIfPresent(dest, settings.dereference);
  refuseMismatch(source, dest, from, to);
  if (from.isDirectory()) {
    if (isRoot) refuseCopyIntoItself(source, dest, from);
    if (!settings.recursive && settings.isSync) {
      const message = `Recursive option not enabled, cannot copy a directory: ${pathText(source).replace(/\/?$/, "/")}`;
      throw Object.assign(new Error(message), { code: "ERR_FS_EISDIR" });
    }
    if (!settings.recursive) throw refusal("ERR_FS_EISDIR", `${pathText(source)} is a directory (not copied)`, source);
  }
  if (isRoot && !to) runSync(mkdir(joinPaths(dest, ".."), { recursive: true }));

  if (from.isDirectory()) yield* copyDirectory(source, dest, from, to, settings);
  else if (from.isFile() || from.isCharacterDevice() || from.isBlockDevice())
    copyContents(source, dest, from, to, settings);
  else if (from.isSymbolicLink()) copyLink(source, dest, to, settings);
  else if (from.isSocket()) throw refusal("ERR_FS_CP_SOCKET", `cannot copy a socket file: ${pathText(dest)}`, dest);
  else if (from.isFIFO()) throw refusal("ERR_FS_CP_FIFO_PIPE", `cannot copy a FIFO pipe: ${pathText(dest)}`, dest);
  else throw refusal("ERR_FS_CP_UNKNOWN", `cannot copy an unknown file type: ${pathText(dest)}`, dest);
}

function refuseExisting(dest: Path, settings: Settings): void {
  if (settings.errorOnExist && !settings.force)
    throw refusal("ERR_FS_CP_EEXIST", `${pathText(dest)} already exists`, dest);
}

function* copyDirectory(source: Path, dest: Path, from: Stats, to: Stats | undefined, settings: Settings): Copying {
  if (to) refuseExisting(dest, settings);
  else runSync(mkdir(dest));
  let entries = listEntries(source);
  // A name that is not UTF-8 would be lost as a string.
  if (entries.some(({ name }) => name.includes("\ufffd"))) entries = listEntries(source, "buffer");
  for (const { name } of entries) yield* copy(joinPaths(source, name), joinPaths(dest, name), settings, false);
  // Last, in case the mode forbids writing.
  if (!to) runSync(chmod(dest, from.mode));
}

function copyContents(source: Path, dest: Path, from: Stats, to: Stats | undefined, settings: Settings): void {
  if (to) {
    refuseExisting(dest, settings);
    if (!settings.force) return;
    runSync(unlink(dest));
  }
  runSync(copyFile(source, dest, settings.mode));
  if (!settings.preserveTimestamps) return;
  // Reading it has just changed when it was accessed.
  runSync(utimes(dest, new Date(Math.round(statOf(source).atimeMs)), new Date(Math.round(from.mtimeMs))));
}

function targetOf(link: Path, verbatim: boolean): string {
  const target = runSync(readlink(link)) as string;
  return verbatim || isAbsolute(target) ? target : resolve(dirname(pathText(link)), target);
}

function copyLink(source: Path, dest: Path, to: Stats | undefined, settings: Settings): void {
  const target = targetOf(source, settings.verbatimSymlinks);
  if (to?.isSymbolicLink()) {
    const replaced = targetOf(dest, false);
    if (tryStat(source)?.isDirectory() && isWithin(replaced, target)) {
      throw refusal("ERR_FS_CP_EINVAL", `cannot copy ${target} to a subdirectory of self ${replaced}`, dest);
    }
    if (tryStat(dest)?.isDirectory() && isWithin(target, replaced)) {
      throw refusal("ERR_FS_CP_SYMLINK_TO_SUBDIRECTORY", `cannot overwrite ${replaced} with ${target}`, dest);
    }
    runSync(unlink(dest));
  }
  runSync(symlink(target, dest));
}

function drive(copying: Copying, isSync: boolean, answer?: unknown): void | Promise<void> {
  for (let step = copying.next(answer); !step.done; step = copying.next(step.value)) {
    if (!(step.value instanceof Promise)) continue;
    if (!isSync) return step.value.then((value) => drive(copying, false, value));
    const message = `Expected boolean to be returned from the "filter" function but got ${describeReceived(step.value)}.`;
    throw nodeError(TypeError, "ERR_INVALID_RETURN_VALUE", message);
  }
}

export function cp(source: unknown, dest: unknown, options?: unknown): Work<void> {
  const settings = toSettings(options);
  const [from, to] = [toPath(source, "src"), toPath(dest, "dest")];
  return (isSync) => drive(copy(from, to, { ...settings, isSync }, true), isSync);
}

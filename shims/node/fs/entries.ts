// Making, moving and removing names, and finding where they lead.
import type { MakeDirectoryOptions, RmOptions } from "node:fs";
import { invalidArgValue } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import {
  validateBoolean,
  validateInt32,
  validateObject,
  validateOneOf,
  validateUint32,
} from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { join, resolve } from "../path/index.ts";
import { setTimeout } from "../timers/index.ts";
import { isURL } from "../url/file-url.ts";
import { type Encoding, encodeName, needsRawName, toMode, toOptions, toPath, toThreeBits } from "./arguments.ts";
import constants from "./constants.ts";
import { foundError } from "./errors.ts";
import type { Work } from "./forms.ts";
import { statIfPresent, statOf } from "./metadata.ts";
import { check, checkedText, failure, ops, type Path, pathText, Status } from "./ops.ts";

export function rename(oldPath: unknown, newPath: unknown): Work<void> {
  const [from, to] = [toPath(oldPath, "oldPath"), toPath(newPath, "newPath")];
  return () => check(ops.op_fs_rename(from, to), "rename", from, to);
}

export function link(existingPath: unknown, newPath: unknown): Work<void> {
  const [from, to] = [toPath(existingPath, "existingPath"), toPath(newPath, "newPath")];
  return () => check(ops.op_fs_link(from, to), "link", from, to);
}

export function symlink(target: unknown, path: unknown, type?: unknown): Work<void> {
  // The type matters only on Windows.
  validateOneOf(type, "type", ["dir", "file", "junction", null, undefined]);
  const [from, to] = [toPath(target, "target"), toPath(path)];
  return () => check(ops.op_fs_symlink(from, to), "symlink", from, to);
}

export function unlink(path: unknown): Work<void> {
  const file = toPath(path);
  return () => check(ops.op_fs_unlink(file), "unlink", file);
}

export function copyFile(source: unknown, dest: unknown, mode?: unknown): Work<void> {
  const [from, to, bits] = [toPath(source, "src"), toPath(dest, "dest"), toThreeBits(mode)];
  // `COPYFILE_FICLONE` asks for what the kernel's copy does anyway wherever it can.
  const exclusive = (bits & constants.COPYFILE_EXCL) !== 0;
  const mustClone = (bits & constants.COPYFILE_FICLONE_FORCE) !== 0;
  return () => check(ops.op_fs_copy_file(from, to, exclusive, mustClone), "copyfile", from, to);
}

export function mkdir(path: unknown, options?: unknown): Work<string | undefined> {
  const directory = toPath(path);
  const isMode = typeof options === "number" || typeof options === "string";
  const { recursive = false, mode } = (isMode ? { mode: options } : (options ?? {})) as MakeDirectoryOptions;
  validateBoolean(recursive, "options.recursive");
  const permissions = toMode(mode, 0o777, isMode ? "mode" : "options.mode");
  if (recursive) return () => checkedText(ops.op_fs_mkdir_all(directory, permissions), "mkdir", directory) || undefined;
  return () => void check(ops.op_fs_mkdir(directory, permissions), "mkdir", directory);
}

export function mkdtemp(prefix: unknown, options?: unknown): Work<string | Buffer> {
  const { encoding } = toOptions(options);
  const start = Buffer.from(toPath(prefix, "prefix"));
  const ending = (suffix: string) => Buffer.concat([start, Buffer.from(suffix)]);
  return () => {
    const template = ending("XXXXXX");
    const made = ending(checkedText(ops.op_fs_mkdtemp(template), "mkdtemp", template));
    return encoding === "buffer" ? made : made.toString(encoding || "utf8");
  };
}

/** A new directory, and the work that removes it, wherever the working directory is by then. */
export function mkdtempRemovable(prefix: unknown, options?: unknown): Work<[string | Buffer, Work<void>]> {
  const { encoding } = toOptions(options);
  const make = mkdtemp(prefix, "buffer");
  return (isSync) => {
    const made = make(isSync) as Buffer;
    const removal = rm(resolvedPath(made, "buffer", true), { recursive: true, force: true });
    return [encoding === "buffer" ? made : made.toString(encoding || "utf8"), removal];
  };
}

export function rmdir(path: unknown, options?: unknown): Work<void> {
  const directory = toPath(path);
  if (options !== undefined) {
    validateObject(options, "options");
    const { recursive } = options as RmOptions;
    if (recursive !== undefined) throw invalidArgValue("options.recursive", recursive, "is no longer supported");
  }
  return () => check(ops.op_fs_rmdir(directory), "rmdir", directory);
}

const WORTH_RETRYING = new Set([errno.EBUSY, errno.EMFILE, errno.ENFILE, errno.ENOTEMPTY, errno.EPERM]);

function pause(ms: number, isSync: boolean): Promise<void> | undefined {
  if (!isSync) return new Promise((resolve) => setTimeout(() => resolve(), ms));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  return undefined;
}

export function rm(path: unknown, options: unknown = {}): Work<void> {
  const file = toPath(path);
  validateObject(options, "options");
  const { force, recursive, retryDelay, maxRetries } = {
    ...{ force: false, recursive: false, retryDelay: 100, maxRetries: 0 },
    ...options,
  };
  validateBoolean(force, "options.force");
  validateBoolean(recursive, "options.recursive");
  validateInt32(retryDelay, "options.retryDelay", 0);
  validateUint32(maxRetries, "options.maxRetries");

  function remove(isDirectory: boolean, isSync: boolean, retries: number): void | Promise<void> {
    const status = isDirectory ? ops.op_fs_remove_tree(file) : ops.op_fs_unlink(file);
    if (status === 0 || status === -errno.ENOENT) return;
    if (retries >= maxRetries || !WORTH_RETRYING.has(-status))
      throw failure(status, isDirectory ? "rm" : "unlink", file);
    const again = () => remove(isDirectory, isSync, retries + 1);
    return pause(retryDelay * (retries + 1), isSync)?.then(again) ?? again();
  }

  return (isSync) => {
    const stats = force ? statIfPresent(file, false) : statOf(file, false);
    if (!stats) return;
    if (stats.isDirectory() && !recursive) {
      const finding = { code: "EISDIR", message: "is a directory", path: pathText(file), syscall: "rm" } as const;
      throw foundError("ERR_FS_EISDIR", "Path is a directory", finding);
    }
    return remove(stats.isDirectory(), isSync, 0);
  };
}

export function readlink(path: unknown, options?: unknown): Work<string | Buffer> {
  const { encoding } = toOptions(options);
  const file = toPath(path);
  const raw = needsRawName(encoding);
  return () => {
    const target = checkedText(ops.op_fs_readlink(file, raw), "readlink", file);
    return raw ? encodeName(target, encoding) : target;
  };
}

function resolvedPath(path: Path, encoding: Encoding, isNative: boolean): string | Buffer {
  const raw = needsRawName(encoding);
  const real = ops.op_fs_realpath(path, raw);
  if (typeof real === "string") return raw ? encodeName(real, encoding) : real;
  if (isNative) throw failure(real, "realpath", path);
  if (real !== Status.denied) throwAtMissingPart(pathText(path));
  throw failure(real, "lstat", path);
}

/** Node's own `realpath` walks the path, and so its error names the part at which it stopped. */
function throwAtMissingPart(absolute: string): void {
  let reached = "/";
  for (const part of absolute.split("/")) {
    reached = join(reached, part);
    if (!statOf(reached, false).isSymbolicLink()) continue;
    statOf(reached);
    reached = resolvedPath(reached, "utf8", true) as string;
  }
}

export function nativeRealpath(path: unknown, options?: unknown): Work<string | Buffer> {
  const { encoding } = toOptions(options);
  const file = toPath(path);
  return () => resolvedPath(file, encoding, true);
}

/** Unlike the native one, this takes each `..` away before it follows any link. */
export function realpath(path: unknown, options?: unknown): Work<string | Buffer> {
  const { encoding } = toOptions(options);
  const file = resolve(pathText(toPath(isURL(path) ? path : String(path))));
  return () => resolvedPath(file, encoding, false);
}

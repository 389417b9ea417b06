// Reading and changing what is known about a file.
import type { StatOptions } from "node:fs";
import { errno } from "../../internal/system-constants.ts";
import { validateAbortSignal, validateInteger } from "../../internal/validate.ts";
import { toDescriptor, toMode, toPath, toThreeBits, toUnixTimestamp } from "./arguments.ts";
import constants from "./constants.ts";
import { abortable, type Work } from "./forms.ts";
import { check, failure, ops, type Subject } from "./ops.ts";
import { type BigIntStats, fieldBytes, type Stats, takeStats, takeVolumeStats } from "./stats.ts";

type AnyStats = Stats | BigIntStats;
type Options = (StatOptions & { signal?: unknown }) | null | undefined;

export function statOf(subject: Subject, follow = true): Stats {
  check(ops.op_fs_stat(subject, follow, false, fieldBytes), statCall(subject, follow), subject);
  return takeStats(false) as Stats;
}

/** `undefined` on any failure. */
export function tryStat(subject: Subject, follow = true): Stats | undefined {
  return ops.op_fs_stat(subject, follow, false, fieldBytes) < 0 ? undefined : (takeStats(false) as Stats);
}

/** `undefined` if nothing is there; any other failure is thrown. */
export function statIfPresent(subject: Subject, follow: boolean): Stats | undefined {
  const status = ops.op_fs_stat(subject, follow, false, fieldBytes);
  if (status === -errno.ENOENT) return undefined;
  check(status, statCall(subject, follow), subject);
  return takeStats(false) as Stats;
}

function statCall(subject: Subject, follow: boolean): string {
  if (typeof subject === "number") return "fstat";
  return follow ? "stat" : "lstat";
}

function statting(subject: Subject, follow: boolean, options: Options): Work<AnyStats | undefined> {
  const big = options?.bigint === true;
  const signal = options?.signal;
  validateAbortSignal(signal, "options.signal");
  return abortable(signal, (isSync) => {
    const status = ops.op_fs_stat(subject, follow, big, fieldBytes);
    if (status === 0) return takeStats(big);
    // Node's asynchronous `lstat` has no such option, and its `lstatSync` does not excuse ENOTDIR.
    const isAbsent = status === -errno.ENOENT ? follow || isSync : follow && status === -errno.ENOTDIR;
    if (isAbsent && options?.throwIfNoEntry === false) return undefined;
    throw failure(status, statCall(subject, follow), subject);
  });
}

export const stat = (path: unknown, options?: unknown) => statting(toPath(path), true, options as Options);
export const lstat = (path: unknown, options?: unknown) => statting(toPath(path), false, options as Options);
export const fstat = (fd: unknown, options?: unknown) => statting(toDescriptor(fd), true, options as Options);

export function statfs(path: unknown, options?: unknown): Work<object> {
  const [file, big] = [toPath(path), (options as Options)?.bigint === true];
  return () => {
    check(ops.op_fs_statfs(file, big, fieldBytes), "statfs", file);
    return takeVolumeStats(big);
  };
}

export function access(path: unknown, mode?: unknown): Work<void> {
  const [file, wanted] = [toPath(path), toThreeBits(mode)];
  return () => check(ops.op_fs_access(file, wanted), "access", file);
}

/** Anything that is not a path does not exist. */
export function existsSync(path: unknown): boolean {
  try {
    return ops.op_fs_access(toPath(path), constants.F_OK) === 0;
  } catch {
    return false;
  }
}

export function chmod(path: unknown, mode: unknown): Work<void> {
  const [file, permissions] = [toPath(path), toMode(mode)];
  return () => check(ops.op_fs_chmod(file, permissions), "chmod", file);
}

export function fchmod(fd: unknown, mode: unknown): Work<void> {
  const [permissions, file] = [toMode(mode), toDescriptor(fd)];
  return () => check(ops.op_fs_chmod(file, permissions), "fchmod");
}

function changingOwner(syscall: string, subject: Subject, uid: unknown, gid: unknown): Work<void> {
  validateInteger(uid, "uid", -1, 2 ** 32 - 1);
  validateInteger(gid, "gid", -1, 2 ** 32 - 1);
  return () => check(ops.op_fs_chown(subject, uid, gid, syscall !== "lchown"), syscall, subject);
}

export const chown = (path: unknown, uid: unknown, gid: unknown) => changingOwner("chown", toPath(path), uid, gid);
export const lchown = (path: unknown, uid: unknown, gid: unknown) => changingOwner("lchown", toPath(path), uid, gid);
export const fchown = (fd: unknown, uid: unknown, gid: unknown) => changingOwner("fchown", toDescriptor(fd), uid, gid);

function changingTimes(syscall: string, subject: Subject, accessed: number, modified: number): Work<void> {
  return () => check(ops.op_fs_utimes(subject, accessed, modified, syscall !== "lutime"), syscall, subject);
}

export function utimes(path: unknown, atime: unknown, mtime: unknown): Work<void> {
  return changingTimes("utime", toPath(path), toUnixTimestamp(atime), toUnixTimestamp(mtime));
}

export function lutimes(path: unknown, atime: unknown, mtime: unknown): Work<void> {
  return changingTimes("lutime", toPath(path), toUnixTimestamp(atime), toUnixTimestamp(mtime));
}

export function futimes(fd: unknown, atime: unknown, mtime: unknown): Work<void> {
  const [accessed, modified] = [toUnixTimestamp(atime, "atime"), toUnixTimestamp(mtime, "mtime")];
  return changingTimes("futime", toDescriptor(fd), accessed, modified);
}

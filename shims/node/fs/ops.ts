// The ops in `runtime/worker/src/ops/fs`. One that fails gives a negated errno or a `Status`.

import { bindOps } from "../../internal/core.ts";
import { type Denial, denialError } from "../../internal/denial.ts";
import { type Paths, systemError } from "../../internal/errors.ts";
import { Buffer } from "../buffer/index.ts";

export type Path = string | Uint8Array;
/** A path or a descriptor. */
export type Subject = Path | number;
/** Negative for the file's own position. */
export type Position = number | bigint;

// With `raw`, a name comes back with one character for each of its bytes.
export const ops = bindOps<{
  op_fs_denial(): Denial;
  op_fs_read_file(subject: Subject, flags: number, asText: boolean, isSync: boolean): string | ArrayBuffer | number;
  op_fs_write_file(subject: Subject, data: string | Uint8Array, flags: number, mode: number, isSync: boolean): number;
  op_fs_open(path: Path, flags: number, mode: number, isSync: boolean): number;
  op_fs_close(fd: number): number;
  op_fs_read(fd: number, into: Uint8Array, position: Position, isSync: boolean): number;
  op_fs_write(fd: number, bytes: Uint8Array, position: Position, isSync: boolean): number;
  op_fs_truncate(fd: number, length: number): number;
  op_fs_sync(fd: number, dataOnly: boolean): number;
  op_fs_waitable(fd: number): number;
  op_fs_readdir(path: Path, raw: boolean): string | number;
  op_fs_readlink(path: Path, raw: boolean): string | number;
  op_fs_realpath(path: Path, raw: boolean): string | number;
  op_fs_chdir(path: Path): string | number;
  op_fs_mkdir(path: Path, mode: number): number;
  op_fs_mkdir_all(path: Path, mode: number): string | number;
  op_fs_mkdtemp(template: Path): string | number;
  op_fs_unlink(path: Path): number;
  op_fs_rmdir(path: Path): number;
  op_fs_remove_tree(path: Path): number;
  op_fs_rename(from: Path, to: Path): number;
  op_fs_link(existing: Path, link: Path): number;
  op_fs_symlink(target: Path, link: Path): number;
  op_fs_copy_file(from: Path, to: Path, exclusive: boolean, mustClone: boolean): number;
  op_fs_stat(subject: Subject, follow: boolean, big: boolean, into: Uint8Array): number;
  op_fs_statfs(path: Path, big: boolean, into: Uint8Array): number;
  op_fs_access(path: Path, mode: number): number;
  op_fs_chmod(subject: Subject, mode: number): number;
  op_fs_chown(subject: Subject, user: number, group: number, follow: boolean): number;
  op_fs_utimes(subject: Subject, accessed: number, modified: number, follow: boolean): number;
  op_fs_watch(path: Path): number;
  op_fs_unwatch(id: number): void;
  op_fs_watch_waitable(): number;
  op_fs_changes(): string | number;
}>();

/** See `status.rs`. */
export const Status = {
  denied: -1000,
  wouldWait: -1001,
  isStdout: -1002,
  isStderr: -1003,
  tooLong: -1004,
  afterOpening: -10_000,
} as const;

export function pathText(path: Path): string {
  return typeof path === "string" ? path : Buffer.from(path).toString();
}

export function failure(status: number, syscall: string, subject?: Subject, dest?: Path): NodeJS.ErrnoException {
  const paths: Paths = {};
  if (subject !== undefined && typeof subject !== "number") paths.path = pathText(subject);
  if (dest !== undefined) paths.dest = pathText(dest);
  if (status === Status.denied) return denialError(ops.op_fs_denial(), syscall, paths);
  return systemError(-status, syscall, paths);
}

/** The result of an op that gives a count or a descriptor. */
export function counted(status: number, syscall: string, subject?: Subject): number {
  if (status < 0) throw failure(status, syscall, subject);
  return status;
}

export function check(status: number, syscall: string, subject?: Subject, dest?: Path): void {
  if (status < 0) throw failure(status, syscall, subject, dest);
}

export function checkedText(result: string | number, syscall: string, path?: Path): string {
  if (typeof result === "number") throw failure(result, syscall, path);
  return result;
}

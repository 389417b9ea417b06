// node:fs
import type * as NodeFs from "node:fs";
import { invalidArgType } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { completeLater } from "../../runtime/loop.ts";
import { toUnixTimestamp, VIEW_TYPES } from "./arguments.ts";
import constants from "./constants.ts";
import { appendFile, openAsBlobSync, readFile, writeFile } from "./contents.ts";
import { cp } from "./copy.ts";
import * as descriptors from "./descriptors.ts";
import { Dir, opendir } from "./dir.ts";
import * as entries from "./entries.ts";
import {
  type Callback,
  callbackForm,
  callbackTransfer,
  type Operation,
  runSync,
  syncForm,
  syncTransfer,
  withPromisified,
} from "./forms.ts";
import { loadGlob, loadUtf8Stream, loadWatch, loadWatchFile } from "./lazy.ts";
import { readdir } from "./listing.ts";
import * as metadata from "./metadata.ts";
import promises from "./promises.ts";
import { Dirent, Stats } from "./stats.ts";
import { ReadStream, WriteStream } from "./streams.ts";

type BothForms<Name extends string> = Record<Name | `${Name}Sync`, (...args: unknown[]) => unknown>;

function bothForms<Name extends string>(operations: Record<Name, Operation<unknown>>): BothForms<Name> {
  const forms = Object.entries<Operation<unknown>>(operations).flatMap(([name, operation]) => [
    [name, callbackForm(name, operation)],
    [`${name}Sync`, syncForm(`${name}Sync`, operation)],
  ]);
  return Object.fromEntries(forms);
}

function glob(patterns: unknown, options?: unknown) {
  const matches = loadGlob().findMatches(patterns, options);
  return () => [...matches];
}

const { access, chmod, chown, fchmod, fchown, fstat, futimes, lchown, lstat, lutimes, stat, statfs, utimes } = metadata;
const { copyFile, link, mkdir, mkdtemp, readlink, realpath, rename, rm, rmdir, symlink, unlink } = entries;
const { fdatasync, fsync, ftruncate, open, truncate } = descriptors;

const regular = bothForms({
  ...{ appendFile, readFile, writeFile, cp, glob, opendir, readdir },
  ...{ access, chmod, chown, fchmod, fchown, fstat, futimes, lchown, lstat, lutimes, stat, statfs, utimes },
  ...{ copyFile, link, mkdir, mkdtemp, readlink, realpath, rename, rm, rmdir, symlink, unlink },
  ...{ fdatasync, fsync, ftruncate, open, truncate },
});
Object.assign(regular.realpath, { native: callbackForm("realpath", entries.nativeRealpath) });
Object.assign(regular.realpathSync, { native: syncForm("realpathSync", entries.nativeRealpath) });

const closeWithCallback = callbackForm("close", descriptors.close);

function throwIfFailed(error: unknown): void {
  if (error) throw error;
}

function exists(path: unknown, callback: unknown): void {
  validateFunction(callback, "cb");
  const found = metadata.existsSync(path);
  completeLater(() => (callback as Callback)(found));
}

// Declarations, since some programs call them with `new`.
function createReadStream(path: unknown, options?: unknown) {
  return new ReadStream(path, options);
}

function createWriteStream(path: unknown, options?: unknown) {
  return new WriteStream(path, options);
}

const fs = {
  ...regular,
  opendir(path: unknown, options: unknown, callback?: unknown) {
    // The one function whose message has another name for it.
    validateFunction(typeof options === "function" ? options : callback, "callback");
    regular.opendir(path, options, callback);
  },
  close: (fd: unknown, callback: unknown = throwIfFailed) => closeWithCallback(fd, callback),
  closeSync: syncForm("closeSync", descriptors.close),
  exists: withPromisified(exists, (path) => new Promise((resolve) => exists(path, resolve))),
  existsSync: metadata.existsSync,
  read: callbackTransfer("read", descriptors.read, ["bytesRead", "buffer"]),
  readSync: syncTransfer("readSync", (fd, buffer, ...rest) => {
    if (!ArrayBuffer.isView(buffer)) throw invalidArgType("buffer", VIEW_TYPES, buffer);
    return descriptors.read(fd, buffer, ...rest);
  }),
  readv: callbackTransfer("readv", descriptors.readv, ["bytesRead", "buffers"]),
  readvSync: syncTransfer("readvSync", descriptors.readv),
  write: callbackTransfer("write", descriptors.write, ["bytesWritten", "buffer"]),
  writeSync: syncTransfer("writeSync", descriptors.write),
  writev: callbackTransfer("writev", descriptors.writev, ["bytesWritten", "buffer"]),
  writevSync: syncTransfer("writevSync", descriptors.writev),
  // Linux has no permissions on links.
  lchmod: undefined,
  lchmodSync: undefined,
  mkdtempDisposableSync(prefix: unknown, options?: unknown) {
    const [path, removal] = runSync(entries.mkdtempRemovable(prefix, options));
    const remove = () => runSync(removal);
    return { path, remove, [Symbol.dispose]: remove };
  },
  openAsBlob: (path: unknown, options?: unknown) => Promise.resolve(openAsBlobSync(path, options)),
  openAsBlobSync,
  createReadStream,
  createWriteStream,
  watch: (path: unknown, options?: unknown, listener?: unknown) => loadWatch().watch(path, options, listener),
  watchFile: (path: unknown, options: unknown, listener?: unknown) =>
    loadWatchFile().watchFile(path, options, listener),
  unwatchFile: (path: unknown, listener?: unknown) => loadWatchFile().unwatchFile(path, listener),
  Dir,
  Dirent,
  Stats,
  ReadStream,
  WriteStream,
  FileReadStream: ReadStream,
  FileWriteStream: WriteStream,
  get Utf8Stream() {
    return loadUtf8Stream().Utf8Stream;
  },
  _toUnixTimestamp: toUnixTimestamp,
  constants,
  promises,
};

// `StatsFs` is a class in the types alone.
fs satisfies Record<Exclude<keyof typeof NodeFs, "StatsFs">, unknown>;

export default fs as unknown as typeof NodeFs;

// node:fs/promises
import type * as NodePromises from "node:fs/promises";
import { toPath } from "./arguments.ts";
import constants from "./constants.ts";
import { readFile, writingChunks } from "./contents.ts";
import { cp } from "./copy.ts";
import { open, truncate } from "./descriptors.ts";
import { opendir } from "./dir.ts";
import * as entries from "./entries.ts";
import { notImplemented } from "./errors.ts";
import { FileHandle } from "./file-handle.ts";
import { named, nextTurn, promised, promiseForm } from "./forms.ts";
import { loadGlob, loadWatch } from "./lazy.ts";
import { readdir } from "./listing.ts";
import * as metadata from "./metadata.ts";

function writing(method: "writeFile" | "appendFile", flag: string) {
  const toFile = promiseForm(method, (path, data, options) => writingChunks(toPath(path), data, options, flag));
  return named(method, (file: unknown, data: unknown, options?: unknown) =>
    file instanceof FileHandle ? file[method](data, options) : toFile(file, data, options),
  );
}

const promises = {
  access: promiseForm("access", metadata.access),
  copyFile: promiseForm("copyFile", entries.copyFile),
  cp: promiseForm("cp", cp),
  async *glob(patterns: unknown, options?: unknown) {
    const matches = loadGlob().findMatches(patterns, options);
    await nextTurn();
    yield* matches;
  },
  open: async (path: unknown, flags?: unknown, mode?: unknown) =>
    new FileHandle(await promised(() => open(path, flags, mode))),
  opendir: promiseForm("opendir", opendir),
  rename: promiseForm("rename", entries.rename),
  truncate: promiseForm("truncate", truncate),
  rm: promiseForm("rm", entries.rm),
  rmdir: promiseForm("rmdir", entries.rmdir),
  mkdir: promiseForm("mkdir", entries.mkdir),
  readdir: promiseForm("readdir", readdir),
  readlink: promiseForm("readlink", entries.readlink),
  symlink: promiseForm("symlink", entries.symlink),
  lstat: promiseForm("lstat", metadata.lstat),
  stat: promiseForm("stat", metadata.stat),
  statfs: promiseForm("statfs", metadata.statfs),
  link: promiseForm("link", entries.link),
  unlink: promiseForm("unlink", entries.unlink),
  chmod: promiseForm("chmod", metadata.chmod),
  // Linux has no permissions on links.
  lchmod: () => Promise.reject(notImplemented("lchmod()")),
  lchown: promiseForm("lchown", metadata.lchown),
  chown: promiseForm("chown", metadata.chown),
  utimes: promiseForm("utimes", metadata.utimes),
  lutimes: promiseForm("lutimes", metadata.lutimes),
  realpath: promiseForm("realpath", entries.nativeRealpath),
  mkdtemp: promiseForm("mkdtemp", entries.mkdtemp),
  async mkdtempDisposable(prefix: unknown, options?: unknown) {
    const [path, removal] = await promised(() => entries.mkdtempRemovable(prefix, options));
    const remove = () => promised(() => removal);
    return { __proto__: null, path, remove, [Symbol.asyncDispose]: remove };
  },
  writeFile: writing("writeFile", "w"),
  appendFile: writing("appendFile", "a"),
  readFile: (file: unknown, options?: unknown) =>
    file instanceof FileHandle ? file.readFile(options) : promised(() => readFile(toPath(file), options)),
  watch: (path: unknown, options?: unknown) => loadWatch().iterateChanges(path, options),
  constants,
} satisfies Record<keyof typeof NodePromises, unknown>;

export default promises as unknown as typeof NodePromises;

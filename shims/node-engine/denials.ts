// Gives a file call that the sandbox has refused the error that it has in the isolate, with the remedy.
import fs from "node:fs";
import { resolve } from "node:path";
import { type Denial, denialError, isDenialError } from "../internal/denial.ts";
import { intercept, opensToWrite } from "./intercept.ts";
import { callOp } from "./lane.ts";

/** What the kernel makes of a hidden or a read-only place. */
const CODES = ["EACCES", "EBUSY", "ENOENT", "EPERM", "EROFS"];
const READING = "access lstat opendir readdir readFile readlink stat".split(" ");
const WRITING = "appendFile chmod copyFile link mkdir rename rm rmdir symlink truncate unlink utimes writeFile".split(
  " ",
);

function explained(thrown: unknown, writes: boolean): unknown {
  const { code = "", path, dest, syscall = "" } = Object(thrown) as NodeJS.ErrnoException & { dest?: string };
  if (!CODES.includes(code) || typeof path !== "string" || isDenialError(thrown)) return thrown;
  const denialOf = (file: string, isWritten: boolean) => callOp<Denial | null>("file_denial", resolve(file), isWritten);
  // Of two paths, only a rename changes the first.
  const denial = denialOf(path, writes && (!dest || syscall === "rename")) ?? (dest ? denialOf(dest, true) : null);
  return denial ? denialError(denial, syscall, dest ? { path, dest } : { path }) : thrown;
}

function explainFailures(name: string, writes: (args: unknown[]) => boolean): void {
  intercept(fs, `${name}Sync`, (call, args) => {
    try {
      return call(...args);
    } catch (error) {
      throw explained(error, writes(args));
    }
  });
  intercept(fs.promises, name, (call, args) =>
    (call(...args) as Promise<unknown>).catch((error) => Promise.reject(explained(error, writes(args)))),
  );
  intercept(fs, name, (call, args) => {
    const callback = args.at(-1);
    if (typeof callback !== "function") return call(...args);
    return call(...args.slice(0, -1), (error: unknown, ...results: unknown[]) =>
      callback(error && explained(error, writes(args)), ...results),
    );
  });
}

// As this loads, since the fs-extra in zx keeps the functions that it finds.
for (const name of READING) explainFailures(name, () => false);
for (const name of WRITING) explainFailures(name, () => true);
explainFailures("open", ([, flags]) => opensToWrite(flags));

import { resolve } from "../path/index.ts";
import { failure, ops } from "./ops.ts";

/** Makes `path` the run's working directory, and gives its real path. */
export function changeDirectory(path: string): string {
  const entered = ops.op_fs_chdir(path);
  if (typeof entered === "number") throw failure(entered, "chdir", resolve(), path);
  return entered;
}

// Pi's own grep and find need rg and fd, which it cannot download in a test.
import { execFile } from "node:child_process";
import fs from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

const PREFIX = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pi-run-code/search-tools");

function find(name) {
  const directories = [...process.env.PATH.split(delimiter), join(PREFIX, "bin")];
  return directories.map((directory) => join(directory, name)).find((path) => fs.existsSync(path));
}

/** Gives the paths of those on the PATH, or else of conda-forge's, installed once under the user's cache directory. */
export async function searchTools() {
  if (!find("rg") || !find("fd")) {
    const args = ["create", "-q", "-y", "-p", PREFIX, "-c", "conda-forge", "ripgrep", "fd-find"];
    await promisify(execFile)("micromamba", args).catch((cause) => {
      throw new Error("NOT TESTED: put rg and fd on the PATH, or micromamba to fetch them", { cause });
    });
  }
  return { rg: find("rg"), fd: find("fd") };
}

// Where the binary is.
import { accessSync, constants, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

const require = createRequire(import.meta.url);

export const NAME = "pi-run-code";
export const PLATFORM_PACKAGE = `${NAME}-${process.platform}-${process.arch}`;
export const PACKAGE_ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
export const VERSION: string = require("../package.json").version;

/** Outside the checkout, which an update cleans. */
export function buildDirectory(): string {
  return join(getAgentDir(), `${NAME}-build`);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function inPlatformPackage(): string[] {
  const directories = require.resolve.paths(PLATFORM_PACKAGE) ?? [];
  return directories.map((directory) => join(directory, PLATFORM_PACKAGE, "bin", NAME));
}

/** Leaves out the directories in the project, where a snippet could have put a program of that name. */
function onPath(cwd: string): string[] {
  const isInside = (path: string, directory: string) => join(path, "/").startsWith(join(directory, "/"));
  const isWritable = (directory: string) => isInside(directory, cwd) && !isInside(homedir(), cwd);
  const directories = (process.env.PATH ?? "").split(delimiter);
  return directories.filter((path) => isAbsolute(path) && !isWritable(path)).map((path) => join(path, NAME));
}

export function findBinary(cwd: string): string | undefined {
  const named = process.env.PI_RUN_CODE_BIN;
  if (named) {
    if (isProgram(named)) return resolve(named);
    throw new Error(
      `PI_RUN_CODE_BIN names ${named}, which is no executable file. Correct or unset it, and restart Pi.`,
    );
  }
  const built = [join(PACKAGE_ROOT, "target", "release", NAME), join(buildDirectory(), NAME)];
  return [...inPlatformPackage(), ...built, ...onPath(cwd)].find(isProgram);
}

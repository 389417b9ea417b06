// Where the binary is.
import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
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

function isInside(path: string, directory: string): boolean {
  const real = (place: string) => join(existsSync(place) ? realpathSync(place) : place, "/");
  return real(path).startsWith(real(directory));
}

/** The widest directory that can be the project, and so may hold a program that a snippet wrote. */
function writableTree(directory: string, isMarked = true): string | undefined {
  if (isInside(homedir(), directory)) return undefined;
  const parent = dirname(directory);
  const hasMarker = [".pi", ".git"].some((marker) => existsSync(join(parent, marker)));
  return writableTree(parent, hasMarker) ?? (isMarked ? directory : undefined);
}

/** The search goes up from the extension, and so passes through a project that has it in its `.pi/`. */
function inPlatformPackage(isWritable: (directory: string) => boolean): string[] {
  const beside = [dirname(PACKAGE_ROOT), join(PACKAGE_ROOT, "node_modules")];
  const directories = require.resolve.paths(PLATFORM_PACKAGE) ?? [];
  return directories
    .filter((directory) => beside.includes(directory) || !isWritable(directory))
    .map((directory) => join(directory, PLATFORM_PACKAGE, "bin", NAME));
}

function onPath(isWritable: (directory: string) => boolean): string[] {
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
  const project = writableTree(cwd);
  // By its spelling too: a snippet can replace a directory with a link that leads out of the project.
  const isWritable = (directory: string) =>
    project !== undefined && (join(directory, "/").startsWith(join(project, "/")) || isInside(directory, project));
  return [...inPlatformPackage(isWritable), ...built, ...onPath(isWritable)].find(isProgram);
}

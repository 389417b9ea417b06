// Pi resolves a tool's path, and looks it up, on this machine. This keeps that from touching an environment's paths.
import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../text.ts";
import type { Call } from "./call.ts";
import { isBeneath } from "./host-files.ts";
import { gather, Script } from "./script.ts";

/** Pi is told that an environment's files lie here. Beneath /dev/null it finds nothing, and still locks by name. */
const ROOT = `/dev/null/${randomUUID()}`;

export interface Directories {
  cwd: string;
  home: string;
}

export async function askDirectories(call: Call): Promise<Directories> {
  const script = await Script.start(call, { text: `printf '%s\\0%s' "$PWD" "$HOME"`, args: [], label: "pwd" });
  const [cwd, home] = String(await gather(script.output())).split("\0");
  return { cwd, home: home || "/" };
}

/** Gives the working directory and the path to tell Pi. A relative path keeps its spelling, which results repeat. */
export function aliased({ cwd, home }: Directories, given: string): { cwd: string; path: string } {
  const path = given.startsWith("file://") ? fileURLToPath(given) : given.replace(/^~(?=\/|$)/, () => home);
  const staysBeneath = isBeneath(resolve(ROOT + cwd, path), ROOT);
  return { cwd: ROOT + cwd, path: staysBeneath ? path : join(ROOT, resolve(cwd, path)) };
}

/** Gives the path in the sandbox for one that Pi hands to an operation. */
export function unaliased(path: string): string {
  return path.startsWith(ROOT) ? path.slice(ROOT.length) || "/" : path;
}

/** Takes the alias out of a result, or out of its error. */
export async function withoutAlias<T>(work: Promise<T>): Promise<T> {
  try {
    return JSON.parse(JSON.stringify(await work).replaceAll(ROOT, ""));
  } catch (error) {
    throw new Error(messageOf(error).replaceAll(ROOT, ""));
  }
}

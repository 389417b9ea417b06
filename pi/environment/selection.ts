// The environment that this session has chosen in place of the configured one.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

/** Values of the binary's flags. With none, the config decides. */
export interface Target {
  sprite?: string;
  "sprite-cwd"?: string;
  container?: string;
  image?: string;
}

export interface Selection {
  target: Target;
  /** Tools act on this machine, and the target is only that of commands. */
  isLocal: boolean;
  /** The model left this machine by itself, and so may come back without asking. */
  isModelsOwn?: boolean;
}

export interface Named {
  backend: "docker" | "sprite";
  name: string;
}

/** Joined by `=`, so that a value cannot pass for a flag. */
export function flagsOf(target: Target): string[] {
  return Object.entries(target).flatMap(([flag, value]) => (value ? [`--${flag}=${value}`] : []));
}

function configDirectories(directory: string): string[] {
  const parent = dirname(directory);
  return [join(directory, ".pi"), ...(parent === directory ? [getAgentDir()] : configDirectories(parent))];
}

function namesEnvironment(file: string): boolean {
  try {
    // Without the zero bytes, UTF-16 reads as well.
    return /"sprite"|"docker"/.test(readFileSync(file, "latin1").replaceAll("\0", ""));
  } catch {
    return false;
  }
}

/** A guess, for when the binary is missing or refuses the config, and so cannot say. */
export function mayBeRemote({ target, isLocal }: Selection, cwd: string): boolean {
  if (isLocal) return false;
  if (target.sprite || target.container || target.image) return true;
  const names = ["pi-run-code.json", "sprites.json", "sprites.local.json"];
  return configDirectories(cwd).some((directory) => names.some((name) => namesEnvironment(join(directory, name))));
}

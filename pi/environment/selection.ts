// The environment that this session has chosen in place of the configured one.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

const CONFIG = "pi-run-code.json";
const SPRITES_CONFIGS = ["sprites.json", "sprites.local.json"];
const SELECTS = /"(sprite|image|dockerfile|container)"\s*:|"(backend|kind)"\s*:\s*"(docker|sprite)"/;
const INSIDE_SPRITE = "/.sprite/api.sock";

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

function configTexts(cwd: string, names: string[]): string[] {
  const files = configDirectories(cwd).flatMap((directory) => names.map((name) => join(directory, name)));
  return files.flatMap((file) => {
    try {
      // Without the zero bytes, UTF-16 reads as well.
      return readFileSync(file, "latin1").replaceAll("\0", "");
    } catch {
      return [];
    }
  });
}

export function namesEnvironment({ sprite, container, image }: Target): boolean {
  return Boolean(sprite || container || image);
}

/** A guess, for when the binary is missing or refuses the config, and so cannot say. */
export function mayBeRemote({ target, isLocal }: Selection, cwd: string): boolean {
  if (isLocal) return false;
  return namesEnvironment(target) || configTexts(cwd, [CONFIG, ...SPRITES_CONFIGS]).some((text) => SELECTS.test(text));
}

/** False only if nothing at all speaks of environments. */
export function mayUseEnvironments({ target }: Selection, cwd: string): boolean {
  const isConfigured =
    configTexts(cwd, SPRITES_CONFIGS).length > 0 ||
    configTexts(cwd, [CONFIG]).some((text) => text.includes("backend") || SELECTS.test(text));
  return isConfigured || namesEnvironment(target) || existsSync(INSIDE_SPRITE);
}

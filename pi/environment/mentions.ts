// What the config says of environments, for when no `serve` child is wanted, or it refuses the config.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { findBinary } from "../binary.ts";

const ANSWER_MS = 30_000;
const CONFIGS = ["pi-run-code.json", "sprites.json", "sprites.local.json"];
const SELECTING_WORDS = ['"sprite"', '"docker"', '"image"', '"dockerfile"', '"container"'];

export interface Mentions {
  /** A file seems to move commands and files off this machine. */
  maySelect: boolean;
  /** A file has some setting for environments, or this machine is a Sprite. */
  mayUse: boolean;
}

export async function findMentions(cwd: string): Promise<Mentions> {
  try {
    const binary = findBinary(cwd);
    if (binary) {
      const { stdout } = await promisify(execFile)(binary, ["env", "mentions", "--json"], { cwd, timeout: ANSWER_MS });
      return (JSON.parse(stdout) as { mentions: Mentions }).mentions;
    }
  } catch {
    // Starting `serve` meets the same fault, and reports it.
  }
  const isSuspected = suspectsSelection(cwd);
  return { maySelect: isSuspected, mayUse: isSuspected };
}

/** Guesses where there is no binary to ask, since tools that are meant for an environment must not act here. */
function suspectsSelection(cwd: string): boolean {
  const files = configDirectories(cwd).flatMap((directory) => CONFIGS.map((name) => join(directory, name)));
  return files.map(readLoosely).some((text) => SELECTING_WORDS.some((word) => text.includes(word)));
}

function configDirectories(directory: string): string[] {
  const parent = dirname(directory);
  return [join(directory, ".pi"), ...(parent === directory ? [getAgentDir()] : configDirectories(parent))];
}

function readLoosely(file: string): string {
  try {
    // Without the zero bytes, UTF-16 reads as well.
    return readFileSync(file, "latin1").replaceAll("\0", "");
  } catch {
    return "";
  }
}

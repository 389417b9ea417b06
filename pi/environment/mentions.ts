// What the config says of environments, for when no `serve` child is wanted, or it refuses the config.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { findBinary } from "../binary.ts";
import { configTexts } from "../config-texts.ts";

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
  return configTexts(cwd, CONFIGS).some((text) => SELECTING_WORDS.some((word) => text.includes(word)));
}

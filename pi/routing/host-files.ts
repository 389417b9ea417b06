// The few files of this machine that the model is told of, and so must be able to read from an environment.
import { existsSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { getDocsPath, getExamplesPath, getReadmePath, type Skill } from "@earendil-works/pi-coding-agent";

/** Pi names these at random, so only whoever was shown one can ask for it. */
const SHELL_OUTPUT = /^pi-bash-[0-9a-f]{16}\.log$/;

export function isBeneath(path: string, directory: string): boolean {
  return join(path, "/").startsWith(join(directory, "/"));
}

export class HostFiles {
  /** Each with where it led at first, since a container can put links into the project. */
  readonly #places = new Map<string, string>();

  addInstructions(skills: Skill[]): void {
    const own = skills.map(({ filePath, baseDir }) => (basename(filePath) === "SKILL.md" ? baseDir : filePath));
    for (const place of [...own, getDocsPath(), getExamplesPath(), getReadmePath()]) this.add(place);
  }

  add(place: string): void {
    if (!this.#places.has(place) && existsSync(place)) this.#places.set(place, realpathSync(place));
  }

  has(path: string): boolean {
    if (dirname(path) === tmpdir() && SHELL_OUTPUT.test(basename(path))) return existsSync(path);
    return [...this.#places].some(
      ([place, real]) => isBeneath(path, place) && existsSync(path) && isBeneath(realpathSync(path), real),
    );
  }
}

// The few files of this machine that the model is told of, and so must be able to read though the sandbox lacks them.
import { constants, existsSync, realpathSync } from "node:fs";
import { open, readlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { getDocsPath, getExamplesPath, getReadmePath, type Skill } from "@earendil-works/pi-coding-agent";
import type { Call } from "./call.ts";
import { gather, Script } from "./script.ts";

/** Long output and pasted pictures have random names, so only whoever was shown one can ask for it. */
const PI_TEMPORARY = /pi-(?:bash|codemode|mcp|clipboard)-[0-9a-f-]{16,36}\.\w+/g;
const RUN_CODE_OUTPUT = /\/projects\/[^/]+\/output\/output-\w{6}\.txt$/;

const COPY = `[ -e "$1" ] && exit; pause; draft=$(mktemp "$1.XXXXXX") && cat > "$draft" && mv "$draft" "$1"`;

export function isBeneath(path: string, directory: string): boolean {
  return join(path, "/").startsWith(join(directory, "/"));
}

function isSavedOutput(path: string): boolean {
  const name = basename(path);
  return (dirname(path) === tmpdir() && name.match(PI_TEMPORARY)?.[0] === name) || RUN_CODE_OUTPUT.test(path);
}

/** Judges the file once it is open, since a run may swap it for a link at any time. */
async function openIf(path: string, isMeant: (real: string) => boolean): Promise<AsyncIterable<Buffer> | undefined> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(() => undefined);
  if (!file) return undefined;
  if ((await file.stat()).isFile() && isMeant(await readlink(`/proc/self/fd/${file.fd}`)))
    return file.createReadStream();
  await file.close();
  return undefined;
}

function openSavedOutput(path: string): Promise<AsyncIterable<Buffer> | undefined> {
  return openIf(path, (real) => basename(real) === basename(path));
}

/** Copies the temporary files of Pi that a command or a path names into the sandbox's /tmp, and names them there. */
export async function withTemporaryFiles(call: Call, text: string): Promise<string> {
  let renamed = text;
  for (const name of new Set(text.match(PI_TEMPORARY))) {
    const [here, there] = [join(tmpdir(), name), join("/tmp", name)];
    const chunks = text.includes(here) && (await openSavedOutput(here));
    if (!chunks) continue;
    const bytes = await gather(chunks);
    const script = await Script.start(call, { text: COPY, args: [there], label: `copy ${name}`, stdin: true });
    if (await script.untilPause()) await script.finish(bytes);
    renamed = renamed.replaceAll(here, there);
  }
  return renamed;
}

export class HostFiles {
  /** Each with where it led at first, since a run can put links where it may write. */
  readonly #places = new Map<string, string>();

  addInstructions(skills: Skill[]): void {
    const own = skills.map(({ filePath, baseDir }) => (basename(filePath) === "SKILL.md" ? baseDir : filePath));
    for (const place of [...own, getDocsPath(), getExamplesPath(), getReadmePath()]) {
      if (!this.#places.has(place) && existsSync(place)) this.#places.set(place, realpathSync(place));
    }
  }

  /** Opens the file if it is one of these. What lies in `denied` is left for the sandbox to refuse. */
  async open(path: string, denied: string[]): Promise<AsyncIterable<Buffer> | undefined> {
    if (isSavedOutput(path)) return openSavedOutput(path);
    const places = [...this.#places].filter(([place]) => isBeneath(path, place));
    if (places.length === 0) return undefined;
    const isDenied = (real: string) => denied.some((place) => isBeneath(real, place));
    return openIf(path, (real) => !isDenied(real) && places.some(([, place]) => isBeneath(real, place)));
  }
}

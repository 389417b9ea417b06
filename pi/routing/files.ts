// What Pi's `read`, `write`, `edit` and `ls` need of the sandbox, for one call.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import {
  detectSupportedImageMimeTypeFromFile,
  type EditOperations,
  type LsOperations,
  type ReadOperations,
  type WriteOperations,
} from "@earendil-works/pi-coding-agent";
import type { Call } from "./call.ts";
import { unaliased } from "./paths.ts";
import { codeOf, EXIT, gather, Script } from "./script.ts";

/** Pi tells a picture by this many bytes. */
const HEAD_BYTES = 4100;

export const EXISTS = `[ -e "$1" ] || exit ${EXIT.ENOENT}`;
export const READABLE = `[ -r "$1" ] || exit ${EXIT.EACCES}`;
// A device or a pipe may never end.
const REGULAR = `[ -d "$1" ] && exit ${EXIT.EISDIR}; [ -f "$1" ] || exit ${EXIT.EINVAL}`;

const READ = `${EXISTS}; ${REGULAR}; ${READABLE}; exec cat "$1"`;
const WRITE = `if [ -e "$1" ]; then ${REGULAR}; fi; [ -d "$2" ] || mkdir -p "$2" || exit; exec cat > "$1"`;
/** The file is not touched until a line arrives, which it does not if the edit fails. */
const EDIT = `${EXISTS}; ${REGULAR}; ${READABLE}; cat "$1" || exit; pause; read -r line || exit; exec cat > "$1"`;
/** As Pi does, this leaves out a link that leads nowhere. */
const LIST = `${EXISTS}; [ -d "$1" ] || exit ${EXIT.ENOTDIR}; ${READABLE}; cd "$1" || exit
  for name in * .*; do
    case $name in . | ..) continue; esac
    if [ -d "$name" ]; then printf '%s/\\0' "$name"; elif [ -e "$name" ]; then printf '%s\\0' "$name"; fi
  done`;

export async function readInSandbox(call: Call, path: string): Promise<AsyncIterable<Buffer>> {
  return (
    await Script.start(call, { text: READ, args: [path], label: `read ${path}`, needs: { read: path } })
  ).output();
}

/** Pi's test for a picture takes only a file of this machine. */
async function imageType(head: Buffer): Promise<string | null> {
  // Each of its formats has a zero byte this early, and text has none.
  if (!head.includes(0)) return null;
  const directory = await mkdtemp(join(tmpdir(), "pi-run-code-"));
  try {
    await writeFile(join(directory, "head"), head);
    return await detectSupportedImageMimeTypeFromFile(join(directory, "head"));
  } finally {
    await rm(directory, { recursive: true });
  }
}

/** Pi tries a path's spellings with `access`, and then reads the one that it has found. */
export function readOperations(open: (path: string) => Promise<AsyncIterable<Buffer>>): ReadOperations {
  let head = Buffer.alloc(0);
  let rest: AsyncIterator<Buffer>;
  async function* chunks() {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return {
    async access(path) {
      rest = (await open(unaliased(path)))[Symbol.asyncIterator]();
      while (head.length < HEAD_BYTES) {
        const next = await rest.next();
        if (next.done) break;
        head = Buffer.concat([head, next.value]);
      }
    },
    detectImageMimeType: () => imageType(head.subarray(0, HEAD_BYTES)),
    createReadStream: chunks,
    readFile: () => gather(chunks()),
  };
}

export function writeOperations(call: Call, label: string): WriteOperations {
  return {
    // The script does this on its way, so that it is part of the same run.
    mkdir: async () => {},
    async writeFile(alias, content) {
      const path = unaliased(alias);
      const source = { text: WRITE, args: [path, dirname(path)], label, needs: { write: path }, stdin: true };
      await (await Script.start(call, source)).finish(Buffer.from(content));
    },
  };
}

export function editOperations(call: Call, label: string): EditOperations {
  let script: Script;
  let content: Promise<Buffer>;
  async function begin(path: string): Promise<Buffer> {
    script = await Script.start(call, { text: EDIT, args: [path], label, needs: { write: path }, stdin: true });
    const read = await script.untilPause();
    if (!read) throw new Error(`${path} could not be read`);
    return read;
  }
  return {
    async access(alias) {
      content = begin(unaliased(alias));
      // Pi words a fault of the file. The sandbox's own refusal is left for `readFile`, whose errors it passes on.
      await content.catch((error) => codeOf(error) && Promise.reject(error));
    },
    readFile: () => content,
    writeFile: (_alias, edited) => script.finish(Buffer.from(`\n${edited}`)),
  };
}

export function lsOperations(call: Call): LsOperations {
  /** This stays unset if the path is no directory. */
  let listed: string | undefined;
  let entries = new Set<string>();
  return {
    async exists(alias) {
      const path = unaliased(alias);
      const script = await Script.start(call, { text: LIST, args: [path], label: `ls ${path}`, needs: { read: path } });
      try {
        entries = new Set(
          String(await gather(script.output()))
            .split("\0")
            .slice(0, -1),
        );
        listed = alias;
      } catch (error) {
        if (codeOf(error) === "ENOENT") return false;
        if (codeOf(error) !== "ENOTDIR") throw error;
      }
      return true;
    },
    stat: (alias) => ({ isDirectory: () => alias === listed || entries.has(`${basename(alias)}/`) }),
    readdir: () => Array.from(entries, (entry) => entry.replace(/\/$/, "")),
  };
}

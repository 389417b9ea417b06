// What Pi's own tools need of an environment, for one call.
import { basename } from "node:path";
import {
  type AgentToolResult,
  type BashOperations,
  DEFAULT_MAX_BYTES,
  type EditOperations,
  type ExtensionContext,
  type FindOperations,
  formatSize,
  type GrepToolDetails,
  type GrepToolInput,
  type LsOperations,
  type ReadOperations,
  truncateHead,
  truncateLine,
  type WriteOperations,
} from "@earendil-works/pi-coding-agent";
import type { Remote } from "./remote.ts";

/** In base64, this fits one message. */
const MAX_WHOLE_BYTES = 10 * 1024 * 1024;
const CHUNK_BYTES = 2 * 1024 * 1024;
const MAX_TIMER_MS = 2 ** 31 - 1;
const GREP_MATCHES = 100;

const IMAGE_SIGNATURES: Record<string, RegExp> = {
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
  "image/bmp": /^424d.{8}0{8}/,
};

export interface Access {
  remote: Remote;
  ctx: ExtensionContext;
  signal: AbortSignal | undefined;
  /** This is an absolute path in the environment. */
  path: string;
}

export function fileOperations({ remote, ctx, signal, path }: Access) {
  const fetchChunk = async (position: number) => {
    const { base64, size } = await remote.call(ctx, "read", { path, position, length: CHUNK_BYTES }, { signal });
    return { bytes: Buffer.from(base64, "base64"), size };
  };
  let fetched: ReturnType<typeof fetchChunk> | undefined;
  const first = () => {
    fetched ??= fetchChunk(0);
    return fetched;
  };
  async function* chunks() {
    let { bytes, size } = await first();
    yield bytes;
    for (let position = CHUNK_BYTES; bytes.length === CHUNK_BYTES && position < size; position += CHUNK_BYTES) {
      ({ bytes } = await fetchChunk(position));
      yield bytes;
    }
  }
  const checkSize = (size: number) => {
    if (size <= MAX_WHOLE_BYTES) return;
    throw new Error(`${path} has ${formatSize(size)}, over this tool's ${formatSize(MAX_WHOLE_BYTES)}. Use bash.`);
  };
  return {
    // Reading and writing do these on the way, which saves two round trips.
    access: async () => {},
    mkdir: async () => {},
    createReadStream: chunks,
    async detectImageMimeType() {
      const start = (await first()).bytes.toString("hex", 0, 12);
      return Object.keys(IMAGE_SIGNATURES).find((type) => IMAGE_SIGNATURES[type].test(start));
    },
    async readFile() {
      checkSize((await first()).size);
      const parts = [];
      for await (const part of chunks()) parts.push(part);
      return Buffer.concat(parts);
    },
    async writeFile(_alias, content) {
      checkSize(Buffer.byteLength(content));
      // With no signal: a write that has begun is not cut short.
      await remote.call(ctx, "write", { path, base64: Buffer.from(content).toString("base64") });
    },
  } satisfies ReadOperations & WriteOperations & EditOperations;
}

export async function lsOperations({ remote, ctx, signal, path }: Access, alias: string): Promise<LsOperations> {
  const entries = new Map(await remote.call(ctx, "list", { path }, { signal }));
  return {
    exists: () => true,
    stat: (asked) => ({ isDirectory: () => asked === alias || entries.get(basename(asked)) === true }),
    readdir: () => [...entries.keys()],
  };
}

export function findOperations({ remote, ctx, signal, path }: Access): FindOperations {
  return {
    exists: () => true,
    glob: (pattern, _alias, { limit }) => remote.call(ctx, "find", { path, pattern, limit }, { signal }),
  };
}

/** A container's PATH comes from its image, and a login shell would replace it. A Sprite's comes from its profile. */
export function bashOperations(remote: Remote, ctx: ExtensionContext, isLogin: boolean): BashOperations {
  return {
    // Pi also offers this machine's directory and variables, which stay here.
    async exec(command, _cwd, { onData, signal, timeout }) {
      if (timeout !== undefined && !(timeout > 0))
        throw new Error("Invalid timeout: it is a number of seconds above 0");
      const deadline = AbortSignal.timeout(Math.min(Math.ceil((timeout ?? Infinity) * 1000), MAX_TIMER_MS));
      const options = { onData, signal: AbortSignal.any([deadline, signal ?? deadline]), timeoutMs: MAX_TIMER_MS };
      try {
        return { exitCode: await remote.call(ctx, "exec", { command: command.toWellFormed(), isLogin }, options) };
      } catch (error) {
        if (signal?.aborted) throw new Error("aborted");
        throw deadline.aborted ? new Error(`timeout:${timeout}`) : error;
      }
    },
  };
}

/** Pi's grep always searches this machine, so this replaces all of it, and words the result as it does. */
export async function grep(
  { remote, ctx, signal, path }: Access,
  input: GrepToolInput,
): Promise<AgentToolResult<GrepToolDetails | undefined>> {
  const limit = Math.max(1, Math.floor(input.limit ?? GREP_MATCHES));
  const context = Math.min(Math.max(0, Math.floor(input.context ?? 0)), 1e6);
  const { lines, hasMore } = await remote.call(ctx, "grep", { ...input, path, limit, context }, { signal });
  if (lines.length === 0) return { content: [{ type: "text", text: "No matches found" }], details: undefined };

  const details: GrepToolDetails = {};
  const rows = lines.map(({ file, number, isMatch, text }) => {
    const shown = truncateLine(text.replace(/\r$/, ""));
    if (shown.wasTruncated) details.linesTruncated = true;
    return isMatch ? `${file}:${number}: ${shown.text}` : `${file}-${number}- ${shown.text}`;
  });
  const truncation = truncateHead(rows.join("\n"), { maxLines: Number.MAX_SAFE_INTEGER });
  if (truncation.truncated) details.truncation = truncation;
  if (hasMore) details.matchLimitReached = limit;
  const notices = [
    hasMore && `${limit} matches limit reached. Raise limit, or refine the pattern`,
    truncation.truncated && `${formatSize(DEFAULT_MAX_BYTES)} limit reached`,
    details.linesTruncated && "Long lines are cut; read shows them whole",
  ].filter(Boolean);
  const text = notices.length > 0 ? `${truncation.content}\n\n[${notices.join(". ")}]` : truncation.content;
  return { content: [{ type: "text", text }], details };
}

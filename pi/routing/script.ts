// A POSIX shell script that does a file tool's work. Each is one run, so that the user is asked at most once.
import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import type { ExecParams, ExecResult } from "../protocol.ts";
import type { Program } from "../server.ts";
import type { Call } from "./call.ts";

const CHUNK_BYTES = 1024 * 1024;
const COMPLAINT_CHARACTERS = 2000;

/** A script exits with one of these to report a fault of its first argument, and a Node.js error is made of it. */
export const EXIT = { ENOENT: 64, EISDIR: 65, ENOTDIR: 66, EACCES: 67, EINVAL: 68 };
const FAULTS: Record<string, string> = {
  ENOENT: "no such file or directory",
  EISDIR: "illegal operation on a directory",
  ENOTDIR: "not a directory",
  EACCES: "permission denied",
  EINVAL: "not a regular file",
};

export interface Source extends Pick<ExecParams, "label" | "needs" | "stdin"> {
  /** It can call `pause`, which ends a part of its output. It must then wait for input. */
  text: string;
  args: string[];
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

export async function gather(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  return Buffer.concat(await Array.fromAsync(chunks));
}

export class Script {
  readonly #source: Source;
  readonly #marker = randomUUID();
  readonly #stdout = new PassThrough({ objectMode: true });
  readonly #chunks: AsyncIterator<Buffer> = this.#stdout[Symbol.asyncIterator]();
  #complaint = "";
  #program!: Program;

  private constructor(source: Source) {
    this.#source = source;
  }

  static async start(call: Call, source: Source): Promise<Script> {
    const script = new Script(source);
    const { text, args, ...params } = source;
    const argv = ["sh", "-c", `pause() { printf ${script.#marker}; }\n${text}`, "sh", ...args];
    script.#program = await call.start({ ...params, argv }, (stream, bytes) => {
      if (stream === "stdout") script.#stdout.write(bytes);
      else script.#complaint = (script.#complaint + bytes).slice(0, COMPLAINT_CHARACTERS);
    });
    const end = () => script.#stdout.end();
    script.#program.result.then(end, end);
    return script;
  }

  /** Yields the rest of the output as it comes, and throws at its end if the script has failed. */
  async *output(): AsyncGenerator<Buffer> {
    for (let next = await this.#chunks.next(); !next.done; next = await this.#chunks.next()) yield next.value;
    this.#check(await this.#program.result);
  }

  /** Gives the output up to the script's `pause`, or nothing if it has ended well without one. */
  async untilPause(): Promise<Buffer | undefined> {
    const { length } = this.#marker;
    const chunks = [];
    let tail = "";
    for await (const chunk of this.output()) {
      chunks.push(chunk);
      tail = (tail + chunk.subarray(-length).toString("latin1")).slice(-length);
      if (tail === this.#marker) return Buffer.concat(chunks).subarray(0, -length);
    }
    return undefined;
  }

  /** Sends all of the script's input. */
  async send(bytes: Buffer): Promise<void> {
    try {
      for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
        await this.#program.input(bytes.subarray(start, start + CHUNK_BYTES));
      }
      await this.#program.input();
    } catch {
      // The script has stopped reading, and its result says why.
    }
  }

  /** Sends all of the input, and waits for the script to succeed. */
  async finish(bytes: Buffer): Promise<void> {
    await Promise.all([this.send(bytes), gather(this.output())]);
  }

  #check({ error, exitCode }: ExecResult): void {
    if (error) throw new Error(error.kind === "cancelled" ? "Operation aborted" : `Failed: ${error.message}`);
    if (exitCode === 0) return;
    const { args, label } = this.#source;
    const code = Object.entries(EXIT).find(([, status]) => status === exitCode)?.[0];
    if (code) throw Object.assign(new Error(`${code}: ${FAULTS[code]}, access '${args[0]}'`), { code });
    throw new Error(`Failed: ${this.#complaint.trim() || `${label} ended with status ${exitCode}`}`);
  }
}

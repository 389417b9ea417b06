// One `pi-run-code serve` child, and the JSON-RPC with it.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type {
  Diff,
  DiffBounds,
  ExecParams,
  ExecResult,
  Job,
  Listed,
  Message,
  Question,
  Remembered,
  RunParams,
  RunResult,
  Scope,
  Status,
  Stream,
  Undone,
} from "./protocol.ts";
import { messageOf } from "./text.ts";

const MAX_LINE_BYTES = 16 * 1024 * 1024;
const KEPT_STDERR_CHARACTERS = 4000;
/** A child that takes longer than these is stuck, and is killed. */
const ANSWER_MS = 30_000;
const STOP_MS = 5000;

export interface RunListener {
  /** Gets what a snippet prints. */
  output?(text: string): void;
  /** Gets what the program of an `exec` prints. */
  data?(stream: Stream, bytes: Buffer): void;
  progress?(text: string): void;
  call?(name: string, args: unknown[]): Promise<unknown>;
  /** Gives no scope for a no, and throws if there is nobody to ask. */
  ask?(question: Question, withdrawn: AbortSignal): Promise<Scope | undefined>;
}

export interface Program {
  result: Promise<ExecResult>;
  /** Sends a few MB at most to the program's stdin. With no bytes, it closes that. */
  input(bytes?: Buffer): Promise<void>;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: Error): void;
  listener?: RunListener;
}

/** An error that the child answered with. */
export class Fault extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

/** The child takes no half of a surrogate pair. */
export function wellFormed<T extends object>(params: T): T {
  return JSON.parse(
    JSON.stringify(params, (_key, value) => (typeof value === "string" ? value.toWellFormed() : value)),
  );
}

export class Server {
  /** Gets the list of jobs whenever it changes, and an empty one when the child ends. */
  onJobs: ((jobs: Job[]) => void) | undefined;
  readonly binary: string;
  readonly flags: string[];
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pending = new Map<number, Pending>();
  /** Each closes the dialog of a question that has no answer yet. */
  readonly #asks = new Map<string, AbortController>();
  readonly #closed: Promise<void>;
  #lastId = 0;
  #death: Error | undefined;

  constructor(binary: string, flags: string[], cwd: string) {
    this.binary = binary;
    this.flags = flags;
    const child = spawn(binary, ["serve", "--for-pi", ...flags], { cwd });
    this.#child = child;
    let unfinished = "";
    let stderr = "";
    // Not readline, which also breaks lines at U+2028.
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARACTERS);
    });
    // A broken pipe means that the child has ended, which is handled below.
    child.stdin.on("error", () => {});
    child.on("error", (error) => this.#die(`cannot start ${binary}: ${error.message}`));
    this.#closed = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        this.#die(`${binary} ${signal ? `was ended by ${signal}` : `exited with status ${code}`}\n${stderr}`.trim());
        resolve();
      });
    });
  }

  get isAlive(): boolean {
    return !this.#death;
  }

  status(): Promise<Status> {
    return this.#within(ANSWER_MS, this.#request(++this.#lastId, "status", {}));
  }

  async trust(digest: string): Promise<void> {
    await this.#request(++this.#lastId, "trust", { digest });
  }

  grants(): Promise<Remembered[]> {
    return this.#request(++this.#lastId, "grants", {});
  }

  async revoke({ list, entry }: Remembered): Promise<void> {
    await this.#request(++this.#lastId, "revoke", { list, entry });
  }

  history(): Promise<Listed[]> {
    return this.#request(++this.#lastId, "history", {});
  }

  diff(id: string, bounds: DiffBounds): Promise<Diff> {
    return this.#request(++this.#lastId, "diff", { id, ...bounds });
  }

  undo(id: string, force: boolean): Promise<Undone> {
    return this.#request(++this.#lastId, "undo", { id, force });
  }

  jobs(): Promise<Job[]> {
    return this.#request(++this.#lastId, "jobs", {});
  }

  jobLogs(name: string): Promise<string> {
    return this.#request(++this.#lastId, "jobLogs", { name });
  }

  async stopJob(name: string): Promise<void> {
    await this.#request(++this.#lastId, "stopJob", { name });
  }

  run(params: RunParams, listener: RunListener, signal?: AbortSignal): Promise<RunResult> {
    return this.#cancellable(++this.#lastId, "run", params, listener, signal);
  }

  exec(params: ExecParams, listener: RunListener, signal?: AbortSignal): Program {
    const id = ++this.#lastId;
    return {
      result: this.#cancellable(id, "exec", wellFormed(params), listener, signal),
      input: (bytes) => this.#request(++this.#lastId, "input", { id, base64: bytes?.toString("base64") }),
    };
  }

  /** The end of its input makes the child cancel its runs and exit. */
  stop(): Promise<void> {
    this.#child.stdin.end();
    return this.#within(STOP_MS, this.#closed);
  }

  async #cancellable<T>(id: number, method: string, params: object, listener: RunListener, signal?: AbortSignal) {
    signal?.throwIfAborted();
    const result = this.#request<T>(id, method, params, listener);
    const cancel = () => {
      this.#send({ method: "cancel", params: { id } });
      this.#within(STOP_MS, result).catch(() => {});
    };
    signal?.addEventListener("abort", cancel);
    return result.finally(() => signal?.removeEventListener("abort", cancel));
  }

  #within<T>(milliseconds: number, work: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.#die(`${this.binary} did not answer in ${milliseconds} ms`), milliseconds);
    return work.finally(() => clearTimeout(timer));
  }

  #die(why: string): void {
    this.#death ??= new Error(why);
    this.#child.kill("SIGKILL");
    for (const { reject } of this.#pending.values()) reject(this.#death);
    this.#pending.clear();
    for (const ask of this.#asks.values()) ask.abort();
    this.onJobs?.([]);
  }

  #send(message: object): void {
    const line = JSON.stringify({ jsonrpc: "2.0", ...message });
    // The child could not tell whose line it refuses.
    if (Buffer.byteLength(line) > MAX_LINE_BYTES) throw new Error("that is more than 16 MB; pass data in a file");
    this.#child.stdin.write(`${line}\n`);
  }

  #request<T>(id: number, method: string, params: object, listener?: RunListener): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#death) throw this.#death;
      this.#send({ id, method, params });
      this.#pending.set(id, { resolve: (result) => resolve(result as T), reject, listener });
    });
  }

  #receive(line: string): void {
    try {
      this.#dispatch(JSON.parse(line));
    } catch {
      this.#die(`${this.binary} does not speak pi-run-code's protocol; it said: ${line.slice(0, 200)}`);
    }
  }

  #dispatch(message: Message): void {
    if (message.method === undefined) {
      const pending = this.#pending.get(message.id);
      this.#pending.delete(message.id);
      if (message.error) pending?.reject(new Fault(message.error.code, message.error.message));
      else pending?.resolve(message.result);
      return;
    }
    if (message.method === "jobs") {
      this.onJobs?.(message.params.jobs);
      return;
    }
    const listener = this.#pending.get(message.params.id)?.listener;
    if (message.method === "output")
      listener?.data?.(message.params.stream, Buffer.from(message.params.base64, "base64"));
    if (message.method === "log") listener?.output?.(message.params.text + (message.params.partial ? "" : "\n"));
    if (message.method === "progress") listener?.progress?.(message.params.text);
    if (message.method === "call") this.#answer(message.id, listener?.call?.(message.params.name, message.params.args));
    if (message.method === "withdraw") this.#asks.get(message.params.ask)?.abort();
    if (message.method === "ask") this.#answer(message.id, this.#ask(message.id, message.params, listener));
  }

  async #ask(id: string, question: Question, listener?: RunListener): Promise<{ scope: Scope | null }> {
    if (!listener?.ask) throw new Error("there is nobody to ask");
    const withdrawn = new AbortController();
    this.#asks.set(id, withdrawn);
    const scope = await listener.ask(question, withdrawn.signal).finally(() => this.#asks.delete(id));
    return { scope: scope ?? null };
  }

  #answer(id: string, work: Promise<unknown> | undefined): void {
    const refuse = (why: string) => this.#send({ id, error: { code: 1, message: why.slice(0, 1e6).toWellFormed() } });
    work?.then((result) => this.#send({ id, result: result ?? null })).catch((error) => refuse(messageOf(error)));
  }
}

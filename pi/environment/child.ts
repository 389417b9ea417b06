// One `pi-run-code env --json` child. See docs/environments.md.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { TSchema } from "typebox";
import type { Named } from "./selection.ts";

const KEPT_STDERR_CHARACTERS = 4000;
/** Time to cancel its work in the environment. */
const STOP_MS = 10_000;

export interface ToolDescription {
  name: string;
  title: string;
  description: string;
  inputSchema: TSchema;
}

/** The fields that the extension acts on. The rest is in `text`. */
export interface Outcome extends Partial<Named> {
  ok: boolean;
  text: string;
  needsConfirmation?: { question: string; detail: string };
  /** The user said no, or could not be asked. */
  isDeclined?: boolean;
  error?: { kind: string };
  id?: string | null;
  select?: Named | null;
  localPort?: number;
  tools?: ToolDescription[];
}

type Line = ({ type: "result" } & Outcome) | { type: "progress"; text: string };

export class Child {
  /** A proxy gives this once it listens, and lives on. */
  readonly outcome: Promise<Outcome>;
  readonly closed: Promise<void>;
  readonly #process: ChildProcessWithoutNullStreams;

  constructor(binary: string, args: string[], cwd: string, input: unknown, progress?: (text: string) => void) {
    const child = spawn(binary, ["env", "--json", "--for-pi", ...args], { cwd });
    this.#process = child;
    // A broken pipe means that the child has ended, which is handled below.
    child.stdin.on("error", () => {});
    if (input !== undefined) child.stdin.write(`${JSON.stringify(input)}\n`);
    this.closed = new Promise((resolve) => child.on("close", () => resolve()));

    this.outcome = new Promise((resolve) => {
      const fail = (text: string) => resolve({ ok: false, text });
      let unfinished = "";
      let stderr = "";
      const receive = (line: Line) => (line.type === "result" ? resolve(line) : progress?.(line.text));
      child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
        const lines = (unfinished + chunk).split("\n");
        unfinished = lines.pop() ?? "";
        for (const line of lines) {
          try {
            receive(JSON.parse(line));
          } catch {
            fail(`${binary} does not speak pi-run-code's protocol; it said: ${line.slice(0, 200)}`);
          }
        }
      });
      child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
        stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARACTERS);
      });
      child.on("error", (error) => fail(`cannot start ${binary}: ${error.message}`));
      child.on("close", (code, signal) => {
        fail(child.killed ? "it was cancelled" : stderr.trim() || `${binary} ended with ${signal ?? `status ${code}`}`);
      });
    });
  }

  /** Lets a child that has answered exit. */
  release(): void {
    this.#process.stdin.end();
  }

  async stop(): Promise<void> {
    this.#process.kill("SIGTERM");
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), STOP_MS);
    await this.closed;
    clearTimeout(timer);
  }
}

// The programs that one call of a tool runs in the sandbox, which is on this machine or in the selected environment.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { askUser } from "../dialog/question.ts";
import type { Hub } from "../environment/hub.ts";
import type { ExecParams, ExecResult, Stream } from "../protocol.ts";
import type { Program, RunListener } from "../server.ts";
import type { Ready } from "../session.ts";
import { messageOf } from "../text.ts";

const IN_ENVIRONMENT = "The tools do not fall back to the user's machine. The user can: /sprite local";
const CONFINED = "Pi's tools are confined, and do not run without the sandbox. Only the user can mend this.";

export class Call {
  /** The ids of the runs that may have changed files. */
  readonly runs: string[] = [];
  readonly #notes = new Set<string>();
  readonly #enclosingNotes: Set<string> | undefined;
  readonly #hub: Hub;
  readonly #ctx: ExtensionContext;
  readonly #signal: AbortSignal;
  readonly #ended = new AbortController();
  readonly #results: Promise<ExecResult>[] = [];

  constructor(hub: Hub, ctx: ExtensionContext, signal: AbortSignal | undefined) {
    this.#enclosingNotes = hub.router.enclosingNotes.getStore();
    this.#hub = hub;
    this.#ctx = ctx;
    this.#signal = signal ?? new AbortController().signal;
  }

  /** What the sandbox has to tell the model, worded to follow the tool's own text. */
  get notes(): string {
    return this.#notes.size > 0 ? `\n\n${Array.from(this.#notes, (note) => `Note: ${note}`).join("\n")}` : "";
  }

  prepare(): Promise<Ready> {
    return this.#hub.prepare(this.#ctx).catch((error) => this.#refuse(messageOf(error)));
  }

  async start(params: ExecParams, data: (stream: Stream, bytes: Buffer) => void): Promise<Program> {
    const [hub, ctx] = [this.#hub, this.#ctx];
    const { server, status } = await this.prepare();
    if (status.unsandboxed) this.#refuse("there is no sandbox while PI_RUN_CODE_UNSANDBOXED is set.");
    const listener: RunListener = {
      data,
      progress: (text) => hub.showTrouble(ctx, text),
      ask: async (question, withdrawn) => {
        const scope = await askUser(ctx, question, AbortSignal.any([withdrawn, this.#signal]));
        // An abort closes the dialog, and is no refusal to be remembered.
        this.#signal.throwIfAborted();
        return scope;
      },
    };
    // As with Pi's own tools, an abort does not leave a file half written.
    const stop = AbortSignal.any([this.#ended.signal, ...(params.needs?.write ? [] : [this.#signal])]);
    const program = server.exec({ ...params, ask: true }, listener, stop);
    const result = program.result.then(
      (ended) => this.#record(ended, params),
      (error) => {
        if (!server.isAlive) this.#refuse(messageOf(error));
        throw new Error(`Failed: ${messageOf(error)}`);
      },
    );
    this.#results.push(result);
    return { ...program, result };
  }

  /** Stops what is still running, and waits for its notes. */
  async end(): Promise<void> {
    this.#ended.abort();
    await Promise.allSettled(this.#results);
  }

  #record(result: ExecResult, { needs }: ExecParams): ExecResult {
    const { id, error, notes } = result;
    if (!needs?.read) this.runs.push(id);
    for (const note of notes) (this.#enclosingNotes ?? this.#notes).add(note);
    if (error?.kind === "backend") this.#refuse(error.message);
    this.#hub.showTrouble(this.#ctx, undefined);
    return result;
  }

  #refuse(why: string): never {
    this.#hub.showTrouble(this.#ctx, "unavailable");
    throw new Error(`Failed: ${why}\n${this.#hub.isRemote ? IN_ENVIRONMENT : CONFINED}`);
  }
}

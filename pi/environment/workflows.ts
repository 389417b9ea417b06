// Calls the binary's workflows on the session's environment, and asks the user what they need confirmed.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { trustFlags } from "../session.ts";
import { ask } from "../text.ts";
import { Child, type Outcome } from "./child.ts";
import type { Hub } from "./hub.ts";
import { flagsOf } from "./selection.ts";

export interface CallOptions {
  /** Goes to stdin, where the argument `-` reads it. */
  input?: unknown;
  signal?: AbortSignal;
  progress?(text: string): void;
}

export class Workflows {
  readonly #hub: Hub;
  readonly #children = new Set<Child>();
  /** The session's checkpoints that undo has not passed yet, oldest first. An id means nothing in another environment. */
  readonly undoIds = new Map<string | undefined, string[]>();
  #dialog: Promise<unknown> = Promise.resolve();

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  async call(ctx: ExtensionContext, args: string[], options: CallOptions = {}): Promise<Outcome> {
    // Settles trust first.
    const { server } = await this.#hub.session.prepare(ctx);
    const origin = this.#hub.isUsersChoice ? ["--users-choice"] : [];
    // Fixed now, so that a yes cannot reach an environment that was selected under the dialog.
    const line = [...trustFlags(ctx), ...flagsOf(this.#hub.selection.target), ...origin, ...args];
    const outcome = await this.#run(server.binary, line, ctx.cwd, options);
    if (!outcome.needsConfirmation) return outcome;
    const { question, detail } = outcome.needsConfirmation;
    const refusal = await this.#refusal(ctx, question, detail, options.signal);
    return refusal ?? this.#run(server.binary, ["--yes", ...line], ctx.cwd, options);
  }

  /** Asks, and gives the refusal if there is one. One dialog shows at a time, so an answer fits the screen. */
  async #refusal(ctx: ExtensionContext, question: string, detail: string, signal?: AbortSignal) {
    const answer = this.#dialog.then(() => ctx.hasUI && ask(ctx, question, detail, "Yes", signal));
    this.#dialog = answer.catch(() => {});
    if (await answer) return undefined;
    const why = ctx.hasUI ? "the user did not confirm it" : "it needs the user's yes, and this run of Pi cannot ask";
    const text = `nothing was changed: ${why}.\n${question}\n${detail}`;
    return { ok: false, text, isDeclined: true } satisfies Outcome;
  }

  /** Closes the proxies, and cancels what is still being waited for. */
  async end(): Promise<void> {
    await Promise.all(Array.from(this.#children, (child) => child.stop()));
  }

  async #run(binary: string, line: string[], cwd: string, { input, signal, progress }: CallOptions): Promise<Outcome> {
    signal?.throwIfAborted();
    if (this.#hub.session.isOver) throw new Error("the session is over");
    const child = new Child(binary, line, cwd, input, progress);
    this.#children.add(child);
    void child.closed.then(() => this.#children.delete(child));
    const cancel = () => child.stop();
    signal?.addEventListener("abort", cancel);
    const outcome = await child.outcome;
    signal?.removeEventListener("abort", cancel);
    if (outcome.localPort === undefined) child.release();
    return outcome;
  }
}

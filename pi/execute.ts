// One call of `run_code`.
import type {
  AgentToolResult,
  AgentToolUpdateCallback,
  ExtensionAPI,
  ExtensionToolContext,
} from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "typebox";
import { askUser } from "./dialog/question.ts";
import type { Hub } from "./environment/hub.ts";
import { rememberRuns } from "./history/prompts.ts";
import type { Changes, Effects } from "./protocol.ts";
import { type RunListener, wellFormed } from "./server.ts";
import { Store } from "./store.ts";
import { messageOf } from "./text.ts";
import { callTool, explainMissingTool } from "./tools.ts";
import { wishParameters } from "./wish.ts";

export const parameters = Type.Object({
  code: Type.String({ description: "TypeScript or JavaScript" }),
  timeout: Type.Optional(Type.Number({ description: "In seconds" })),
  memoryMb: Type.Optional(Type.Integer()),
  cpuMs: Type.Optional(Type.Integer()),
  // Some providers take no union of literals.
  engine: Type.Optional(
    Type.Unsafe<"auto" | "isolate" | "node">({ type: "string", enum: ["auto", "isolate", "node"] }),
  ),
  ...wishParameters,
});

export type Parameters = Static<typeof parameters>;

/** This is kept in the session with each result. */
export interface Receipt {
  version: 1;
  wallMs: number;
  effects: Effects;
  errorKind?: string;
  /** The run's name in the history. An older receipt has neither this nor `changes`. */
  id?: string;
  changes?: Changes;
}

export type Result = AgentToolResult<Receipt | undefined>;

interface Call {
  params: Parameters;
  signal: AbortSignal | undefined;
  onUpdate: AgentToolUpdateCallback<undefined> | undefined;
  ctx: ExtensionToolContext;
}

const UPDATE_EVERY_MS = 80;
const LIVE_CHARACTERS = 20_000;
/** Every receipt is saved in the session file, and drawn again at each resize. */
const KEPT = { maxFiles: 50, maxBytes: 20_000 };
const TOOLS = "tools.";

/** The end of a run's output so far, shown now and then. A quick run ends before the first time. */
class LiveOutput {
  #output = "";
  #progress = "";
  #timer: NodeJS.Timeout | undefined;
  readonly #onUpdate: Call["onUpdate"];

  constructor(onUpdate: Call["onUpdate"]) {
    this.#onUpdate = onUpdate;
  }

  get text(): string {
    const cut = this.#output.length > LIVE_CHARACTERS ? "[earlier output left out]\n" : "";
    return cut + this.#output.slice(-LIVE_CHARACTERS).toWellFormed().trimEnd();
  }

  add(text: string): void {
    this.#output += text;
    if (this.#output.length > 4 * LIVE_CHARACTERS) this.#output = this.#output.slice(-2 * LIVE_CHARACTERS);
    this.showProgress("");
  }

  showProgress(text: string): void {
    this.#progress = text;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#onUpdate?.({ content: [{ type: "text", text: this.#progress || this.text }], details: undefined });
    }, UPDATE_EVERY_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}

function inMilliseconds(timeout: number | null | undefined): number | undefined {
  if (timeout === undefined || timeout === null) return undefined;
  if (!(timeout > 0)) throw new Error("timeout is a number of seconds above 0; leave it out for the default");
  return Math.min(Math.ceil(timeout * 1000), Number.MAX_SAFE_INTEGER);
}

export async function execute(pi: ExtensionAPI, hub: Hub, call: Call): Promise<Result> {
  const { params, signal, ctx } = call;
  const live = new LiveOutput(call.onUpdate);
  const store = new Store(ctx);
  // Pi would let a tool that the snippet started go on after it.
  const ended = new AbortController();
  try {
    const timeoutMs = inMilliseconds(params.timeout);
    const { server } = await hub.prepare(ctx);
    const tools = ctx.tools.map(({ name }) => name);
    const notes = new Set<string>();
    const useTool = (name: string, args: unknown) =>
      hub.router.enclosingNotes.run(notes, () => callTool(ctx, name, args, ended.signal));
    const listener: RunListener = {
      output: (text) => live.add(text),
      progress: (text) => live.showProgress(text),
      // The child lets through only `store` and the tools that are granted.
      call: async (name, args) => (name === "store" ? store.change(args) : useTool(name.slice(TOOLS.length), args[0])),
      ask: (question, withdrawn) => askUser(ctx, question, withdrawn),
    };
    const { code, memoryMb, cpuMs, engine, allow, reason } = wellFormed(params);
    const request = { code, timeoutMs, memoryMb, cpuMs, engine, tools, store: store.initial, allow, reason, ask: true };
    const { id, ok, error, text, images = [], effects, usage, jobs = [] } = await server.run(request, listener, signal);
    rememberRuns(pi, jobs);
    const hasChanged = effects.written.length + effects.removed.length > 0;
    // The history may be off, or the files elsewhere. The receipt then lists them without a diff.
    const changes = hasChanged ? await server.diff(id, KEPT).catch(() => undefined) : undefined;
    const note = error && explainMissingTool(error.message, tools);
    if (note) notes.add(note);
    return {
      content: [
        { type: "text", text: [text, ...Array.from(notes, (each) => `Note: ${each}`)].join("\n\n") },
        ...images.map((image) => ({ type: "image" as const, ...image })),
      ],
      details: { version: 1, wallMs: usage.wallMs, effects, errorKind: error?.kind, id, changes },
      isError: !ok,
    };
  } catch (error) {
    const text = `${live.text}\n\nFailed: ${messageOf(error)}`.trimStart();
    return { content: [{ type: "text", text }], details: undefined, isError: true };
  } finally {
    live.stop();
    ended.abort();
    store.save(pi);
  }
}

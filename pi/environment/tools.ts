// The `sprite_*` tools. The binary describes and runs them; this offers them as `toolActivation` says.
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { printable } from "../text.ts";
import type { Outcome, ToolDescription } from "./child.ts";
import type { Hub } from "./hub.ts";

interface Call {
  input: unknown;
  ctx: ExtensionContext;
}

export interface Tool {
  name: string;
  executionMode?: ToolDefinition["executionMode"];
  /** Does the session's part of a call, which may have failed. */
  finish?(outcome: Outcome, call: Call): Promise<Outcome> | Outcome;
}

const PROGRESS_LINES = 20;
const UPDATE_EVERY_MS = 80;

export class Tools {
  areOn = false;
  readonly #hub: Hub;
  readonly #offered = new Map<string, { pi: ExtensionAPI; tool: Tool }>();
  #descriptions: ToolDescription[] | undefined;

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** Several entries may bring the same tool. */
  add(pi: ExtensionAPI, tool: Tool): void {
    this.#offered.set(tool.name, { pi, tool });
  }

  async update(ctx: ExtensionContext): Promise<void> {
    const { status, isRemote, workflows, session } = this.#hub;
    const { toolActivation, inside } = status?.sprites ?? { toolActivation: "auto", inside: false };
    const isWanted = toolActivation === "always" || (toolActivation === "auto" && (isRemote || inside));
    if (!status || isWanted === this.areOn || this.#offered.size === 0) return;
    this.#descriptions ??= (await workflows.call(ctx, ["tools"]).catch(() => undefined))?.tools;
    if (!this.#descriptions || session.isOver) return;
    this.areOn = isWanted;
    for (const description of this.#descriptions) {
      const offer = this.#offered.get(description.name);
      offer?.pi.registerTool(this.#define(description, offer.tool));
    }
  }

  #define({ name, title, description, inputSchema }: ToolDescription, tool: Tool): ToolDefinition {
    return {
      name,
      label: title,
      description,
      promptSnippet: title,
      parameters: inputSchema,
      executionMode: tool.executionMode,
      // Pi cannot unregister a tool.
      exposure: this.areOn ? "direct" : "hidden",
      execute: async (_id, input, signal, onUpdate, ctx) => {
        let lines: string[] = [];
        let timer: NodeJS.Timeout | undefined;
        const progress = (line: string) => {
          lines = [...lines, line].slice(-PROGRESS_LINES);
          timer ??= setTimeout(() => {
            timer = undefined;
            onUpdate?.({ content: [{ type: "text", text: printable(lines.join("\n")) }], details: undefined });
          }, UPDATE_EVERY_MS);
        };
        const called = await this.#hub.workflows
          .call(ctx, ["tool", name, "-"], { input, signal, progress })
          .finally(() => clearTimeout(timer));
        const { ok, text } = tool.finish ? await tool.finish(called, { input, ctx }) : called;
        return { content: [{ type: "text", text: ok ? text : `Failed: ${text}` }], details: undefined, isError: !ok };
      },
    };
  }
}

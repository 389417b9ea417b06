// Which runs belong to which prompt. The session's entries say, so this follows `--continue`, forks and the tree.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Receipt } from "../execute.ts";
import type { Listed } from "../protocol.ts";

export interface Prompt {
  text: string;
  runs: Listed[];
}

/** Finds the last prompt with runs that can still be taken back. They keep the history's order, which is newest first. */
export function lastPrompt(ctx: ExtensionContext, history: Listed[]): Prompt | undefined {
  const ids = new Set<string | undefined>();
  for (const entry of ctx.sessionManager.getBranch().toReversed()) {
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "toolResult" && message.toolName === "run_code") {
      ids.add((message.details as Receipt | undefined)?.id);
    }
    if (message.role !== "user") continue;
    const runs = history.filter(({ id, undone }) => ids.has(id) && !undone);
    if (runs.length === 0) continue;
    const { content } = message;
    const parts = typeof content === "string" ? [content] : content.map((part) => ("text" in part ? part.text : ""));
    return { text: parts.join(" "), runs };
  }
  return undefined;
}

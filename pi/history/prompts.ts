// Which runs belong to which prompt. The session's entries say, so this follows `--continue`, forks and the tree.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Receipt } from "../execute.ts";
import type { Job, Listed } from "../protocol.ts";

const ENTRY_TYPE = "run-code-runs";
const FORMAT_VERSION = 1;

interface Entry {
  version: number;
  ids: string[];
}

export interface Prompt {
  text: string;
  runs: Listed[];
  /** The jobs that it started and that are still running. */
  jobs: Job[];
}

/** Ties runs to the prompt in progress. A result could not, since Pi keeps none of a call that another tool made. */
export function rememberRuns(pi: ExtensionAPI, ids: string[]): void {
  if (ids.length > 0) pi.appendEntry<Entry>(ENTRY_TYPE, { version: FORMAT_VERSION, ids });
}

/** Finds the last prompt with runs that can still be taken back. They keep the history's order, which is newest first. */
export function lastPrompt(ctx: ExtensionContext, history: Listed[], allJobs: Job[]): Prompt | undefined {
  const ids = new Set<string | undefined>();
  for (const entry of ctx.sessionManager.getBranch().toReversed()) {
    if (entry.type === "custom" && entry.customType === ENTRY_TYPE) {
      const data = entry.data as Entry | undefined;
      for (const id of data?.version === FORMAT_VERSION ? data.ids : []) ids.add(id);
    }
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "toolResult" && message.toolName === "run_code") {
      ids.add((message.details as Receipt | undefined)?.id);
    }
    if (message.role !== "user") continue;
    const runs = history.filter(({ id, undone }) => ids.has(id) && !undone);
    const jobs = allJobs.filter(({ id, running }) => ids.has(id) && running);
    if (runs.length + jobs.length === 0) continue;
    const { content } = message;
    const parts = typeof content === "string" ? [content] : content.map((part) => ("text" in part ? part.text : ""));
    return { text: parts.join(" "), runs, jobs };
  }
  return undefined;
}

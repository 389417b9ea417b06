// Checkpoints: by command, by tool, and before a turn's first change.
import type { ExtensionAPI, ExtensionContext, ToolCallEvent } from "@earendil-works/pi-coding-agent";
import type { Outcome } from "../environment/child.ts";
import type { Invocation } from "../environment/commands.ts";
import { joinHub } from "../environment/join.ts";
import { messageOf } from "../text.ts";

export default async function checkpoints(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  const { undoIds } = hub.workflows;

  async function remembered(taking: Promise<Outcome> | Outcome): Promise<Outcome> {
    const name = hub.targetName;
    const outcome = await taking;
    if (outcome.ok && outcome.id) undoIds.set(name, outcome.id);
    return outcome;
  }

  async function restore({ env }: Invocation, id: string): Promise<Outcome> {
    const outcome = await env("restore", ".", "--", id);
    if (outcome.ok) {
      const content = `The user restored the environment's checkpoint ${id}. Changes made after it are gone.`;
      pi.sendMessage({ customType: "run-code-restore", content, display: false }, { deliverAs: "nextTurn" });
    }
    return outcome;
  }

  hub.tools.add(pi, { name: "sprite_checkpoint", finish: remembered });
  hub.commands.add(pi, {
    name: "sprite-checkpoint",
    summary: "Save the environment's files",
    usage: "[comment]",
    run: ({ env, line }) => remembered(env("checkpoint", ".", ...(line ? ["--", line] : []))),
  });
  hub.commands.add(pi, {
    name: "sprite-checkpoints",
    summary: "List the environment's checkpoints",
    run: ({ env, words }) => env("checkpoints", ".", "--", ...words(0, 1)),
  });
  hub.commands.add(pi, {
    name: "sprite-restore",
    summary: "Go back to a checkpoint",
    usage: "<id>",
    run: (invocation) => restore(invocation, invocation.words(1, 1)[0]),
  });
  hub.commands.add(pi, {
    name: "sprite-undo",
    summary: "Go back to this session's latest checkpoint",
    run(invocation) {
      invocation.words(0, 0);
      const id = undoIds.get(hub.targetName);
      if (!id) throw new Error("this session has taken no checkpoint of this environment; see /sprite-checkpoints");
      return restore(invocation, id);
    },
  });

  /** The environments that have their checkpoint for this turn. */
  const saved = new Set<string | undefined>();
  let queue: Promise<unknown> = Promise.resolve();

  async function saveIfDue({ toolName, input }: ToolCallEvent, ctx: ExtensionContext) {
    await hub.located(ctx);
    const { inside, checkpointMode } = hub.status?.sprites ?? {};
    const name = hub.targetName;
    const reachesEnvironment = hub.isRemote || inside || toolName.startsWith("sprite_");
    const isProjectContainer = hub.status?.backend === "docker" && !name;
    if (!reachesEnvironment || isProjectContainer || checkpointMode === "off" || saved.has(name)) return undefined;

    const { command, action } = input as Record<string, unknown>;
    const options = { input: { command, action }, signal: ctx.signal };
    const { ok, id, text } = await remembered(
      hub.workflows.call(ctx, ["auto-checkpoint", "--", toolName, "-"], options),
    ).catch((error): Outcome => ({ ok: false, text: messageOf(error) }));
    if (!ok)
      return { block: true, reason: `Failed, and nothing was done: no checkpoint could be taken first. ${text}` };
    if (id) saved.add(name);
    return undefined;
  }

  pi.on("turn_start", () => saved.clear());
  // One at a time, so that parallel calls share a checkpoint.
  pi.on("tool_call", (event, ctx) => {
    const verdict = queue.then(() => saveIfDue(event, ctx));
    queue = verdict.catch(() => {});
    return verdict;
  });
}

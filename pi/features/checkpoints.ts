// Checkpoints: by command, by tool, and before a prompt's first change.
import type { ExtensionAPI, ExtensionContext, ToolCallEvent } from "@earendil-works/pi-coding-agent";
import type { Outcome } from "../environment/child.ts";
import type { Invocation } from "../environment/commands.ts";
import { joinHub } from "../environment/join.ts";
import { excerpt, messageOf, tell } from "../text.ts";

const PROMPT_CHARACTERS = 60;

export default async function checkpoints(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  const { undoIds } = hub.workflows;
  /** The environments that have their checkpoint for this prompt. */
  const saved = new Set<string | undefined>();
  let prompt: string | undefined;

  async function remembered(taking: Promise<Outcome> | Outcome): Promise<Outcome> {
    const name = hub.targetName;
    const outcome = await taking;
    if (outcome.ok && outcome.id) undoIds.set(name, [...(undoIds.get(name) ?? []), outcome.id]);
    return outcome;
  }

  function forget(name: string | undefined, id: string): void {
    undoIds.set(name, undoIds.get(name)?.filter((each) => each !== id) ?? []);
  }

  async function restore({ env, shared }: Invocation, id: string): Promise<Outcome> {
    const remark = `The user restored the environment's checkpoint ${id}. Changes made after it are gone.`;
    const outcome = await shared(env("restore", ".", "--", id), remark);
    if (outcome.ok) saved.clear();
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
    summary: "List, compare or delete the environment's checkpoints",
    usage: "[<id> | diff <id> [id] | delete <id>]",
    subcommands: ["diff", "delete"],
    async run({ env, words, shared }) {
      const name = hub.targetName;
      const [action, id] = words(0, 3);
      const work = env("checkpoints", ".", "--", ...words());
      if (action !== "delete") return work;
      const outcome = await shared(work);
      if (outcome.ok) forget(name, id);
      return outcome;
    },
  });
  hub.commands.add(pi, {
    name: "sprite-restore",
    summary: "Go back to a checkpoint",
    usage: "<id>",
    run: (invocation) => restore(invocation, invocation.words(1, 1)[0]),
  });
  hub.commands.add(pi, {
    name: "sprite-undo",
    summary: "Go back to before the last prompt that changed the environment",
    async run(invocation) {
      invocation.words(0, 0);
      const name = hub.targetName;
      const id = undoIds.get(name)?.at(-1);
      if (!id) throw new Error("this session has no checkpoint of this environment left; see /sprite-checkpoints");
      const outcome = await restore(invocation, id);
      if (outcome.ok) forget(name, id);
      return outcome;
    },
  });

  let queue: Promise<unknown> = Promise.resolve();

  async function saveIfDue({ toolName, input }: ToolCallEvent, ctx: ExtensionContext) {
    await hub.located(ctx);
    const { inside, checkpointMode } = hub.status?.sprites ?? {};
    const name = hub.targetName;
    const reachesEnvironment = hub.isRemote || inside || toolName.startsWith("sprite_");
    const isProjectContainer = hub.status?.backend === "docker" && !name;
    if (!reachesEnvironment || isProjectContainer || checkpointMode === "off" || saved.has(name)) return undefined;

    const { command, action } = input as Record<string, unknown>;
    const options = { input: { command, action, prompt }, signal: ctx.signal };
    const { ok, id, text } = await remembered(
      hub.workflows.call(ctx, ["auto-checkpoint", "--", toolName, "-"], options),
    ).catch((error): Outcome => ({ ok: false, text: messageOf(error) }));
    if (!ok)
      return { block: true, reason: `Failed, and nothing was done: no checkpoint could be taken first. ${text}` };
    if (id) {
      saved.add(name);
      if (ctx.hasUI) tell(ctx, `${text} /sprite-undo goes back to it.`);
    }
    return undefined;
  }

  pi.on("before_agent_start", (event) => {
    // Another extension can start the agent with no prompt.
    prompt = "prompt" in event ? excerpt(event.prompt, PROMPT_CHARACTERS) : undefined;
    saved.clear();
  });
  // One at a time, so that parallel calls share a checkpoint.
  pi.on("tool_call", (event, ctx) => {
    const verdict = queue.then(() => saveIfDue(event, ctx));
    queue = verdict.catch(() => {});
    return verdict;
  });
}

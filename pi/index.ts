// The Pi extension: the `run_code` tool and the `/run-code` command.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { runCommand, SUBCOMMANDS } from "./command.ts";
import { joinHub } from "./environment/join.ts";
import { execute, parameters } from "./execute.ts";
import type { Status } from "./protocol.ts";
import { renderers } from "./render.ts";
import { messageOf, tell } from "./text.ts";

const TOOL = "run_code";
const SUMMARY = "Run TypeScript with Node.js APIs, npm packages and a shell";
const STORE = "`store(key, json)` and `load(key)` keep values between calls.";

export default async function runCode(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  let registered: string | undefined;

  /** Registers the tool only if something has changed, since a new description costs the provider's prompt cache. */
  function register(description: string, status?: Status): void {
    const key = JSON.stringify([description, status?.allTools, status?.tools]);
    if (key === registered) return;
    registered = key;
    pi.registerTool({
      name: TOOL,
      label: "Run code",
      description,
      promptSnippet: SUMMARY,
      parameters,
      exposure: "model-only",
      prepareLoadout({ callable }) {
        const names = callable
          .map(({ name }) => name)
          .filter((name) => status?.allTools || status?.tools.includes(name));
        const tools = `\n\`await tools.NAME(args)\` calls your other tools: ${names.join(", ")}.`;
        return names.length > 0 ? { descriptions: { [TOOL]: description + tools } } : undefined;
      },
      execute: (_id, params, signal, onUpdate, ctx) => execute(pi, hub, { params, signal, onUpdate, ctx }),
      ...renderers,
    });
  }

  register(SUMMARY);

  hub.isRunCodeOn = () => pi.getActiveTools().includes(TOOL);
  hub.watchers.push(() => {
    const { status } = hub;
    if (!hub.isRunCodeOn()) return;
    if (status) register(`${status.description}\n${STORE}`, status);
    else register(`${SUMMARY}. It was unavailable when last tried; a call says why.`);
  });

  pi.registerCommand("run-code", {
    description:
      "The sandbox: show its settings, undo changes, list jobs, confine Pi's tools, revoke grants, trust a config",
    getArgumentCompletions: (prefix) =>
      SUBCOMMANDS.filter((name) => name.startsWith(prefix)).map((name) => ({ value: name, label: name })),
    handler: (args, ctx) =>
      runCommand(pi, args, hub, ctx).catch((error) => tell(ctx, `run_code: ${messageOf(error)}`, "error")),
  });
}

// The Pi extension: the `run_code` tool and the `/run-code` command.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "./binary.ts";
import { build } from "./build.ts";
import { runCommand, SUBCOMMANDS } from "./command.ts";
import { execute, parameters } from "./execute.ts";
import type { Status } from "./protocol.ts";
import { renderers } from "./render.ts";
import { Session } from "./session.ts";
import { messageOf, tell } from "./text.ts";
import { grantedTools } from "./tools.ts";

const TOOL = "run_code";
const SUMMARY = "Run TypeScript with Node.js APIs, npm packages and a shell";
const STORE = "`store(key, json)` and `load(key)` keep values between calls.";

export default function runCode(pi: ExtensionAPI): void {
  const session = new Session();
  let registered: string | undefined;

  /** Only when something has changed, since a new description costs the provider's prompt cache. */
  function register(description: string, status?: Status): void {
    const key = JSON.stringify([description, status?.profile, status?.tools]);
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
        const names = status ? grantedTools(status, callable) : [];
        const tools = `\n\`await tools.NAME(args)\` calls your other tools: ${names.join(", ")}.`;
        return names.length > 0 ? { descriptions: { [TOOL]: description + tools } } : undefined;
      },
      execute: (_id, params, signal, onUpdate, ctx) => execute(pi, session, { params, signal, onUpdate, ctx }),
      ...renderers,
    });
  }

  async function refresh(ctx: ExtensionContext): Promise<void> {
    if (!pi.getActiveTools().includes(TOOL)) return;
    const ready = await session.prepare(ctx).catch(messageOf);
    if (session.isOver) return;
    if (typeof ready === "string") register(`${SUMMARY}. It was unavailable when last tried; a call says why.`);
    else register(`${ready.status.description}\n${STORE}`, ready.status);
  }

  register(SUMMARY);

  pi.registerCommand("run-code", {
    description: "Show run_code's profile, walls and packages; trust the project's config; build the binary",
    getArgumentCompletions: (prefix) =>
      SUBCOMMANDS.filter((name) => name.startsWith(prefix)).map((name) => ({ value: name, label: name })),
    handler: (args, ctx) =>
      runCommand(args.trim(), session, ctx).catch((error) => tell(ctx, `run_code: ${messageOf(error)}`, "error")),
  });

  pi.on("session_start", (_event, ctx) => {
    build.watcher = {
      progress: (text) => ctx.ui.setStatus(NAME, `building ${NAME}: ${text}`),
      finished(failure) {
        ctx.ui.setStatus(NAME, undefined);
        if (failure !== undefined) tell(ctx, `Building ${NAME} failed:\n${failure}`, "error");
        else tell(ctx, `${NAME} is built. ${session.isServing ? "Run /reload to use it." : "run_code is ready."}`);
      },
    };
    // Not awaited: Pi need not wait for the child, and an RPC client cannot answer a dialog yet.
    void refresh(ctx);
  });

  pi.on("before_agent_start", (_event, ctx) => refresh(ctx));

  pi.on("session_shutdown", ({ reason }) => {
    build.watcher = undefined;
    if (reason === "quit" || reason === "reload") build.stop();
    return session.end();
  });
}

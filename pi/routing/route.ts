// Sends Pi's own tools and `!` to the selected environment, and stops each call that would reach this machine instead.
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { PACKAGE_ROOT } from "../binary.ts";
import type { Hub } from "../environment/hub.ts";
import { HostFiles, isBeneath } from "./host-files.ts";
import { bashOperations } from "./operations.ts";
import { Remote } from "./remote.ts";
import { ROUTED, registerRoutedTools } from "./tools.ts";

const ADVICE =
  "Files and programs are the environment's. A process ends with the call that started it, so a server needs to be a service. Skills, Pi's documentation and the saved output of a long command stay on the user's machine, and only `read` opens them.";

export function route(pi: ExtensionAPI, hub: Hub): Remote {
  const remote = new Remote(hub);
  const hostFiles = new HostFiles();
  /** The tools are taken over only once an environment is selected, so that other sessions keep Pi's own. */
  let isRegistered = false;
  /** A turn keeps the tools that it began with. */
  let hasStaleTools = false;

  hub.watchers.push((ctx) => {
    remote.forgetDirectories();
    if (!hub.isRemote || isRegistered) return;
    const builtIn = pi.getAllTools().filter(({ sourceInfo }) => sourceInfo.source === "builtin");
    const names = ROUTED.filter((name) => builtIn.some((tool) => tool.name === name));
    hasStaleTools = !ctx.isIdle();
    registerRoutedTools({ pi, hub, remote, hostFiles }, ctx.cwd, names);
    isRegistered = true;
  });

  /** Another extension may have taken the name, before or since. */
  function isOurs(name: string): boolean {
    const path = pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path ?? "";
    return existsSync(path) && isBeneath(realpathSync(path), realpathSync(join(PACKAGE_ROOT, "pi")));
  }

  pi.on("turn_end", () => {
    hasStaleTools = false;
  });

  pi.on("tool_call", async ({ toolName }, ctx) => {
    if (!ROUTED.includes(toolName) && toolName !== "powershell") return undefined;
    await hub.located(ctx);
    if (!hub.isRemote) return undefined;
    const block = (why: string) => ({ block: true, reason: `Failed, and nothing was done: ${why}` });
    if (!isOurs(toolName)) return block(`this session's ${toolName} tool would not act on ${hub.description}.`);
    return hasStaleTools ? block(`${hub.description} was selected just now. Repeat the call to act there.`) : undefined;
  });

  pi.on("user_bash", async (_event, ctx) => {
    await (ctx.isIdle() ? hub.locate(ctx) : hub.located(ctx));
    return hub.isRemote ? { operations: bashOperations(remote, ctx, hub.status?.backend === "sprite") } : undefined;
  });

  pi.on("before_agent_start", async ({ systemPromptOptions: options }, ctx) => {
    await hub.located(ctx);
    hasStaleTools = false;
    hostFiles.addInstructions(options.skills);
    if (!hub.isRemote) return;
    const where = `${ROUTED.join(", ")} and run_code act on ${hub.description}, not on the user's machine.`;
    options.sections.environment = `${where} ${ADVICE}`;
    // If it is down, each call says why.
    options.cwd = await remote.directories(ctx).then(
      ({ cwd }) => cwd,
      () => ".",
    );
  });

  return remote;
}

// Takes over Pi's own tools while they belong in the sandbox or an environment, and stops each call that would miss it.
import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { PACKAGE_ROOT } from "../binary.ts";
import type { Hub } from "../environment/hub.ts";
import { Call } from "./call.ts";
import { HostFiles, isBeneath } from "./host-files.ts";
import { askDirectories, type Directories } from "./paths.ts";
import { ROUTED, routedTools } from "./tools.ts";

const ADVICE =
  "A process ends with the call that started it, so start a server with `jobs.start` in run_code. Only `read` opens skills and Pi's documentation.";

export class Router {
  /** The entry for environments sets this. Without it, only confinement moves the tools. */
  followsEnvironment = false;
  readonly hostFiles = new HostFiles();
  /** Takes the notes of a tool that a snippet has called, which belong in the result of that snippet. */
  readonly enclosingNotes = new AsyncLocalStorage<Set<string>>();
  readonly #pi: ExtensionAPI;
  readonly #hub: Hub;
  /** The tools are taken over only once they are routed, so that other sessions keep Pi's own. */
  #taken: string[] | undefined;
  #wasOn = false;
  /** A turn keeps the tools that it began with. */
  #hasStaleTools = false;
  #directories: Promise<Directories> | undefined;

  constructor(pi: ExtensionAPI, hub: Hub) {
    this.#pi = pi;
    this.#hub = hub;

    hub.watchers.push((ctx) => {
      this.forgetDirectories();
      if (this.isOn !== this.#wasOn) this.#register(ctx);
    });

    pi.on("turn_end", () => {
      this.#hasStaleTools = false;
    });

    pi.on("tool_call", async ({ toolName }, ctx) => {
      if (!ROUTED.includes(toolName) && toolName !== "powershell") return undefined;
      await hub.located(ctx);
      const why = this.isOn ? this.#obstacle(toolName) : undefined;
      return why === undefined ? undefined : { block: true, reason: `Failed, and nothing was done: ${why}` };
    });

    pi.on("before_agent_start", async ({ systemPromptOptions: options }, ctx) => {
      await hub.located(ctx);
      this.#hasStaleTools = false;
      this.hostFiles.addInstructions(options.skills);
      if (!this.isOn) return;
      const tools = `${ROUTED.join(", ")} and run_code`;
      if (!hub.isRemote) {
        options.sections.sandbox = `${tools} share one sandbox, with a private /tmp. ${ADVICE}`;
        return;
      }
      options.sections.environment = `${tools} act on ${hub.description}, not on the user's machine. ${ADVICE}`;
      // If it is down, each call says why.
      options.cwd = await this.directories(ctx).then(
        ({ cwd }) => cwd,
        () => ".",
      );
    });
  }

  get isOn(): boolean {
    return this.#hub.confinement.isOn || (this.followsEnvironment && this.#hub.isRemote);
  }

  forgetDirectories(): void {
    this.#directories = undefined;
  }

  /** Asks the environment for its working directory and its home, once for each prompt. */
  directories(ctx: ExtensionContext, signal?: AbortSignal): Promise<Directories> {
    this.#directories ??= askDirectories(new Call(this.#hub, ctx, signal)).catch((error) => {
      this.forgetDirectories();
      throw error;
    });
    return this.#directories;
  }

  /** Pi cannot unregister a tool, so ours stay, and are registered anew since `bash` gains or loses parameters. */
  #register(ctx: ExtensionContext): void {
    if (!this.#taken) {
      const builtIn = this.#pi.getAllTools().filter(({ sourceInfo }) => sourceInfo.source === "builtin");
      this.#taken = builtIn.map(({ name }) => name);
      this.#hasStaleTools = !ctx.isIdle();
    }
    for (const tool of routedTools(this.#pi, this.#hub, ctx.cwd)) {
      if (this.#taken.includes(tool.name)) this.#pi.registerTool({ ...tool, defaultActive: false });
    }
    this.#wasOn = this.isOn;
  }

  #obstacle(name: string): string | undefined {
    const { isRemote, description } = this.#hub;
    const where = isRemote ? `on ${description}` : "in the sandbox";
    if (!this.#isOurs(name)) {
      return `this session's ${name} tool would not act ${where}. Use run_code, or the user can remove what provides that tool.`;
    }
    return this.#hasStaleTools ? `the tools act ${where} as of now. Repeat the call to act there.` : undefined;
  }

  /** Another extension may have taken the name, before or since. */
  #isOurs(name: string): boolean {
    const path = this.#pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path ?? "";
    return existsSync(path) && isBeneath(realpathSync(path), realpathSync(join(PACKAGE_ROOT, "pi")));
  }
}

// A Pi session's `serve` child, and what the user is asked and told about it.
import { isDeepStrictEqual } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { buildDirectory, findBinary, NAME, VERSION } from "./binary.ts";
import { build } from "./build.ts";
import { readChoices, rememberChoices } from "./choices.ts";
import { canCompile } from "./compile.ts";
import type { Status } from "./protocol.ts";
import { findRelease } from "./releases.ts";
import { Server } from "./server.ts";
import { ask, tell } from "./text.ts";

export interface Ready {
  server: Server;
  status: Status;
}

// These outlive `/new` and `/fork`, so that the user is asked and warned once.
const mentioned = new Set<string>();
const refused = new Set<string>();

function isFirstMention(topic: string): boolean {
  return !mentioned.has(topic) && Boolean(mentioned.add(topic));
}

export function trustFlags(ctx: ExtensionContext): string[] {
  return ctx.isProjectTrusted() ? [] : ["--no-trust"];
}

export class Session {
  /** Each manifest entry has its own copy of a module, so the others reach this one through here. */
  readonly build = build;
  readonly #backendFlags: () => string[];
  #server: Server | undefined;
  #preparing: Promise<Ready> | undefined;
  #isOver = false;

  constructor(backendFlags: () => string[]) {
    this.#backendFlags = backendFlags;
  }

  /** Starts the child if need be, and settles any question. Callers that overlap share the work, and the dialog. */
  async prepare(ctx: ExtensionContext): Promise<Ready> {
    this.#preparing ??= this.#prepare(ctx).finally(() => {
      this.#preparing = undefined;
    });
    const ready = await this.#preparing;
    return this.#isCurrent(ready.server, ctx) ? ready : this.prepare(ctx);
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  get isServing(): boolean {
    return this.#server?.isAlive ?? false;
  }

  forgetRefusals(): void {
    refused.clear();
  }

  async end(): Promise<void> {
    this.#isOver = true;
    await this.#server?.stop();
  }

  #flags(ctx: ExtensionContext): string[] {
    return [...trustFlags(ctx), ...this.#backendFlags()];
  }

  /** Turns false once another environment has been selected. */
  #isCurrent(server: Server, ctx: ExtensionContext): boolean {
    return isDeepStrictEqual(server.flags, this.#flags(ctx));
  }

  async #prepare(ctx: ExtensionContext): Promise<Ready> {
    let ready = await this.#connect(ctx);
    if (ready.status.version !== VERSION && ready.server.binary.startsWith(buildDirectory())) {
      await this.#offerBinary(ctx, `the one that it has is ${ready.status.version}`);
    }
    warn(ctx, ready);
    while (ready.status.trust && ctx.hasUI && !refused.has(ready.status.trust.digest)) {
      const { file, changes, digest } = ready.status.trust;
      const body = `${file} asks to:\n${changes.map((change) => `  - ${change}`).join("\n")}`;
      if (await ask(ctx, "Trust this project's run_code config?", body, "Yes, until the file changes")) {
        // A file that changed under the dialog is not trusted, and is asked about in its turn.
        await (await this.#connect(ctx)).server.trust(digest);
      }
      ready = await this.#connect(ctx);
      if (ready.status.trust?.digest === digest) refused.add(digest);
    }
    return ready;
  }

  async #connect(ctx: ExtensionContext): Promise<Ready> {
    const running = this.#server;
    if (running && !this.#isCurrent(running, ctx)) await running.stop();
    if (running?.isAlive) {
      try {
        return { server: running, status: await running.status() };
      } catch (error) {
        if (running.isAlive) throw error;
      }
    }
    if (this.#isOver) throw new Error("the session is over");
    const binary = findBinary(ctx.cwd);
    if (!binary) {
      if (process.platform === "linux") await this.#offerBinary(ctx, "there is none");
      else if (isFirstMention("platform"))
        tell(ctx, `${NAME} runs only on Linux, so run_code will not work here.`, "warning");
      throw new Error(build.advice);
    }
    const server = new Server(binary, this.#flags(ctx), ctx.cwd);
    this.#server = server;
    return { server, status: await server.status() };
  }

  async #offerBinary(ctx: ExtensionContext, lack: string): Promise<void> {
    if (!ctx.hasUI || build.progress || readChoices().declinedBinary) return;
    if (!isFirstMention("build") || !build.isPossible) return;
    const release = findRelease();
    const building = "built from source, which takes Rust, make and 15 to 20 minutes";
    const fallback = canCompile() ? ` If that fails, it is ${building}.` : "";
    const body = [
      `run_code needs version ${VERSION} of the ${NAME} binary, and ${lack}.`,
      release ? `It is downloaded from ${release} and verified.${fallback}` : `It is ${building}.`,
      `It goes into ${buildDirectory()}, and you can work meanwhile.`,
      "After a No you are not asked again, and /run-code build gets it.",
    ];
    const title = `${release ? "Download" : "Build"} ${NAME} now?`;
    if (await ask(ctx, title, body.join("\n"), "Yes, in the background")) build.start();
    else if (!this.#isOver) rememberChoices({ declinedBinary: true });
  }
}

function warn(ctx: ExtensionContext, { server, status }: Ready): void {
  if (status.unsandboxed && isFirstMention("unsandboxed")) {
    tell(ctx, "PI_RUN_CODE_UNSANDBOXED is set: run_code has no sandbox, and can do all that you can.", "warning");
  }
  if (status.version !== VERSION && !build.progress && isFirstMention("version")) {
    const remedy = server.binary.startsWith(buildDirectory()) ? "Run /run-code build." : "Update the older one.";
    tell(ctx, `The ${NAME} extension is ${VERSION}, but ${server.binary} is ${status.version}. ${remedy}`, "warning");
  }
}

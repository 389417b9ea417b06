// The selected environment, reached by running the functions in snippets/ as snippets.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { PACKAGE_ROOT } from "../binary.ts";
import type { Hub } from "../environment/hub.ts";
import { messageOf } from "../text.ts";
import type * as files from "./snippets/files.ts";
import type * as search from "./snippets/search.ts";
import type * as shell from "./snippets/shell.ts";

type Operations = typeof files & typeof search & typeof shell;
type Name = keyof Operations;
type Output<N extends Name> = Awaited<ReturnType<Operations[N]>>;
export type Directories = Output<"directories">;

const FILES: Record<Name, string> = {
  directories: "files",
  read: "files",
  write: "files",
  list: "files",
  find: "search",
  grep: "search",
  exec: "shell",
};

const sources = new Map<string, string>();

function snippet(name: Name): string {
  const file = join(PACKAGE_ROOT, "pi/routing/snippets", `${FILES[name]}.ts`);
  if (!sources.has(file)) sources.set(file, readFileSync(file, "utf8"));
  return `${sources.get(file)}\nreturn ${name}(await client.input(), client.send);`;
}

interface Options {
  signal?: AbortSignal;
  timeoutMs?: number;
  onData?(data: Buffer): void;
}

export class Remote {
  readonly #hub: Hub;
  #directories: Promise<Directories> | undefined;

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  forgetDirectories(): void {
    this.#directories = undefined;
  }

  directories(ctx: ExtensionContext, signal?: AbortSignal): Promise<Directories> {
    this.#directories ??= this.call(ctx, "directories", undefined, { signal }).catch((error) => {
      this.forgetDirectories();
      throw error;
    });
    return this.#directories;
  }

  async call<N extends Name>(
    ctx: ExtensionContext,
    name: N,
    input: Parameters<Operations[N]>[0],
    { signal, timeoutMs, onData }: Options = {},
  ): Promise<Output<N>> {
    const hub = this.#hub;
    const refuse = (why: string): never => {
      hub.showTrouble(ctx, "unavailable");
      throw new Error(`Failed: ${why}\nThe tools do not fall back to the user's machine. The user can: /sprite local`);
    };
    const { server, status } = await hub.prepare(ctx).catch((error) => refuse(messageOf(error)));
    // In either case the snippet would act on this machine.
    if (status.backend === "local") refuse("no environment is selected any longer.");
    if (status.unsandboxed) refuse("an environment cannot be used while PI_RUN_CODE_UNSANDBOXED is set.");

    const request = { code: snippet(name), timeoutMs, functions: ["client.input", "client.send"], store: {} };
    const listener = {
      output() {},
      progress: (text: string) => hub.showTrouble(ctx, text),
      call: async (called: string, [base64]: unknown[]) =>
        called === "client.input" ? input : onData?.(Buffer.from(String(base64), "base64")),
    };
    const { error, value, notes } = await server.run(request, listener, signal);
    if (error?.kind === "backend" || error?.kind === "config") refuse(error.message);
    hub.showTrouble(ctx, undefined);
    if (!error) return value as Output<N>;
    throw new Error([error.message, ...(error.kind === "denied" ? notes : [])].join("\n"));
  }
}

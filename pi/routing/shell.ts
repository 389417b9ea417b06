// What Pi's `bash` and the user's `!` need of the sandbox.
import { type BashOperations, type ExtensionContext, getShellConfig } from "@earendil-works/pi-coding-agent";
import type { Hub } from "../environment/hub.ts";
import type { Wish } from "../protocol.ts";
import { Call } from "./call.ts";
import { withTemporaryFiles } from "./host-files.ts";

const MAX_TIMEOUT_SECONDS = (2 ** 31 - 1) / 1000;
/** Pi tells the model of these. It offers all of this machine's variables, of which the policy picks its own. */
const SESSION_VARIABLES = ["PI_SESSION_ID", "PI_SESSION_FILE", "PI_PROVIDER", "PI_MODEL", "PI_REASONING_LEVEL"];

export interface ShellOptions extends Wish {
  /** Pi's setting, which names a shell of this machine. */
  shellPath?: string;
  label?: string;
}

/** Gives the arguments that come before the command. */
function shellOf({ isRemote, status }: Hub, shellPath: string | undefined): string[] {
  if (!isRemote) {
    const { shell, args } = getShellConfig(shellPath);
    return [shell, ...args];
  }
  // A container's PATH comes from its image, and a login shell would replace it. A Sprite's comes from its profile.
  const flags = status?.backend === "sprite" ? "-lc" : "-c";
  return ["sh", "-c", `command -v bash >/dev/null && exec bash ${flags} "$1"; exec sh -c "$1"`, "sh"];
}

function inMilliseconds(timeout: number | undefined): number | undefined {
  if (timeout === undefined) return undefined;
  if (timeout > 0 && timeout <= MAX_TIMEOUT_SECONDS) return Math.ceil(timeout * 1000);
  throw new Error(`Invalid timeout: it is a number of seconds above 0, and at most ${MAX_TIMEOUT_SECONDS}`);
}

export function bashOperations(hub: Hub, call: Call, { shellPath, ...options }: ShellOptions): BashOperations {
  return {
    async exec(command, _cwd, { onData, signal, timeout, env: offered = {} }) {
      const timeoutMs = inMilliseconds(timeout);
      const env = Object.fromEntries(
        SESSION_VARIABLES.flatMap((name) => (offered[name] ? [[name, offered[name]]] : [])),
      );
      try {
        const argv = [...shellOf(hub, shellPath), await withTemporaryFiles(call, command)];
        const params = { label: command, ...options, argv, env, timeoutMs, mergeOutput: true };
        const { exitCode = null, error } = await (await call.start(params, (_stream, bytes) => onData(bytes))).result;
        // Pi knows these two messages, and keeps the output with them.
        if (error) throw new Error(error.kind === "timeout" ? `timeout:${timeout}` : `Failed: ${error.message}`);
        return { exitCode };
      } catch (error) {
        throw signal?.aborted ? new Error("aborted") : error;
      }
    },
  };
}

/** A `!` has no result but its output, so the notes go there. */
export function userOperations(hub: Hub, ctx: ExtensionContext): BashOperations {
  return {
    async exec(command, cwd, options) {
      const call = new Call(hub, ctx, options.signal);
      const ended = await bashOperations(hub, call, {}).exec(command, cwd, options);
      if (call.notes) options.onData(Buffer.from(call.notes));
      return ended;
    },
  };
}

// The global `jobs`. The supervisor keeps them, so that they outlive the run.
import { invalidArgType } from "../internal/errors.ts";
import { callSupervisor } from "./functions.ts";

interface Options {
  cwd?: unknown;
  env?: unknown;
  timeoutMs?: unknown;
}

function text(name: string, value: unknown): string {
  if (typeof value !== "string") throw invalidArgType(name, "string", value);
  return value;
}

/** `prepare` runs before each call. */
export function makeJobs(prepare?: () => void) {
  function call(method: string, request?: object): Promise<unknown> {
    prepare?.();
    return callSupervisor("jobs", [{ method, ...request }]);
  }

  return {
    async start(name: unknown, command: unknown, { cwd = ".", env = {} }: Options = {}): Promise<void> {
      if (typeof env !== "object" || env === null) throw invalidArgType("options.env", "object", env);
      const variables = Object.entries(env).flatMap(([key, value]) => (value === undefined ? [] : [[key, `${value}`]]));
      const directory = text("options.cwd", cwd);
      await call("start", {
        name: text("name", name),
        command: text("command", command),
        cwd: directory.startsWith("/") ? directory : `${process.cwd()}/${directory}`,
        env: Object.fromEntries(variables),
      });
    },
    logs: async (name: unknown) => call("logs", { name: text("name", name) }),
    async wait(name: unknown, { timeoutMs = Infinity }: Options = {}): Promise<unknown> {
      if (typeof timeoutMs !== "number" || Number.isNaN(timeoutMs)) {
        throw invalidArgType("options.timeoutMs", "number", timeoutMs);
      }
      const milliseconds = Math.min(Math.max(0, Math.ceil(timeoutMs)), Number.MAX_SAFE_INTEGER);
      return call("wait", { name: text("name", name), timeoutMs: milliseconds });
    },
    stop: async (name: unknown) => call("stop", { name: text("name", name) }),
    list: () => call("list"),
  };
}

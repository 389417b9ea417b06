import type { ForkOptions } from "node:child_process";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateObject } from "../../internal/validate.ts";
import process from "../process/index.ts";
import { fileURLToPath } from "../url/file-url.ts";
import { ChildProcess } from "./child-process.ts";
import { invocation, type Options, validateText } from "./options.ts";
import { STDIO_SHORTHANDS } from "./stdio.ts";

function withChannel({ stdio, silent }: ForkOptions): unknown[] {
  if (Array.isArray(stdio)) {
    if (stdio.includes("ipc")) return stdio;
    const message = "Forked processes must have an IPC channel, missing value 'ipc' in options.stdio";
    throw nodeError(Error, "ERR_CHILD_PROCESS_IPC_REQUIRED", message);
  }
  const choice = typeof stdio === "string" ? stdio : silent ? "pipe" : "inherit";
  if (!STDIO_SHORTHANDS.includes(choice)) throw invalidArgValue("stdio", choice);
  return [choice, choice, choice, "ipc"];
}

/** The child is the `node` on the PATH, started like any other command. */
export function fork(module: string | URL, givenArgs?: unknown, givenOptions?: unknown): ChildProcess {
  const script = typeof module === "object" && module !== null && "href" in module ? fileURLToPath(module) : module;
  if (typeof script !== "string") throw invalidArgType("modulePath", ["string", "Buffer", "URL"], script);
  validateText(script, "modulePath");
  const skipsArgs = typeof givenArgs === "object" && givenArgs !== null && !Array.isArray(givenArgs);
  const args = skipsArgs ? [] : (givenArgs ?? []);
  if (!Array.isArray(args)) throw invalidArgType("args", "Array", args);
  const given = (skipsArgs ? givenArgs : givenOptions) ?? {};
  validateObject(given, "options");
  const options: ForkOptions = Object.assign(Object.create(null), given);
  const execPath = options.execPath || process.execPath;
  validateText(execPath, "options.execPath");
  const argv = [...(options.execArgv ?? process.execArgv), script, ...args];
  const settings = { ...options, shell: false, stdio: withChannel(options) } as Options;
  return ChildProcess.start(invocation(execPath, argv, settings));
}

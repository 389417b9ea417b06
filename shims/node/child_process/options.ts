// Checks the arguments of `spawn` and its kin, and works out what to start.
import type { ExecFileOptions, SpawnOptions, SpawnSyncOptions } from "node:child_process";
import { errnoError, invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import {
  validateAbortSignal,
  validateBoolean,
  validateInt32,
  validateInteger,
  validateNumber,
  validateObject,
  validateOneOf,
  validateString,
} from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import path from "../path/index.ts";
import process from "../process/index.ts";
import { warnOnce } from "../process/warnings.ts";
import { fileURLToPath } from "../url/file-url.ts";
import { signalNumber } from "./signals.ts";

export type Options = SpawnOptions &
  Omit<SpawnSyncOptions & ExecFileOptions, "encoding"> & { encoding?: BufferEncoding | "buffer" | null };

export interface Invocation {
  program: string;
  argv: string[];
  cwd: string;
  env: [string, string][];
  /** The command as the receipt shows it. */
  label: string;
  options: Options;
}

export function validateText(value: unknown, name: string): asserts value is string {
  validateString(value, name);
  if (value.includes("\0")) throw invalidArgValue(name, value, "must be a string without null bytes");
}

/** Sorts out `(file, args?, options?)`. */
export function splitArguments(args: unknown, options: unknown): [args: unknown[], options: Options] {
  if (args !== undefined && args !== null && !Array.isArray(args)) {
    if (typeof args !== "object") throw invalidArgType("args", "object", args);
    return [[], args];
  }
  if (options !== undefined) validateObject(options, "options");
  return [args ?? [], options ?? {}];
}

/** Any other choice means bytes. */
export function textEncoding(encoding: Options["encoding"]): BufferEncoding | undefined {
  return encoding && Buffer.isEncoding(encoding) ? encoding : undefined;
}

const isGiven = (value: unknown) => value !== undefined && value !== null;

/** Only for the forms that collect output. `spawn` ignores it, and execa passes an array. */
export function validateMaxBuffer({ maxBuffer }: Options): void {
  if (isGiven(maxBuffer)) validateNumber(maxBuffer, "options.maxBuffer", 0);
}

function validateOptions(options: Options): void {
  for (const name of ["detached", "windowsHide", "windowsVerbatimArguments"] as const) {
    if (isGiven(options[name])) validateBoolean(options[name], `options.${name}`);
  }
  const { shell, argv0, timeout, killSignal, signal } = options;
  if (isGiven(shell) && typeof shell !== "boolean" && typeof shell !== "string") {
    throw invalidArgType("options.shell", ["boolean", "string"], shell);
  }
  if (isGiven(argv0)) validateText(argv0, "options.argv0");
  if (typeof shell === "string") validateText(shell, "options.shell");
  if (isGiven(timeout)) validateInteger(timeout, "timeout", 0);
  if (isGiven(killSignal)) {
    if (typeof killSignal !== "string" && typeof killSignal !== "number") {
      throw invalidArgType("options.killSignal", ["string", "number"], killSignal);
    }
    if (signalNumber(killSignal) === 0) throw nodeError(TypeError, "ERR_UNKNOWN_SIGNAL", "Unknown signal: 0");
  }
  validateAbortSignal(signal, "options.signal");
  validateOneOf(options.serialization, "options.serialization", [undefined, "json", "advanced"]);
  for (const name of ["uid", "gid"] as const) {
    if (!isGiven(options[name])) continue;
    validateInt32(options[name], `options.${name}`);
    // A run has one user, whoever started it.
    if (options[name] !== process[`get${name}`]?.()) throw errnoError(errno.EPERM, "spawn");
  }
}

function environment(variables: NodeJS.ProcessEnv): [string, string][] {
  const entries: [string, string][] = [];
  // Inherited properties count, as in Node.
  for (const name in variables) {
    const given = variables[name];
    if (given === undefined) continue;
    const value = `${given}`;
    if (`${name}${value}`.includes("\0")) validateText(name + value, `options.env['${name}']`);
    entries.push([name, value]);
  }
  return entries;
}

function directory(cwd: Options["cwd"]): string {
  if (!isGiven(cwd)) return process.cwd();
  const text = typeof cwd === "object" && "href" in cwd ? fileURLToPath(cwd) : cwd;
  validateText(text, "options.cwd");
  return path.resolve(text);
}

const UNESCAPED_ARGUMENTS =
  "Passing args to a child process with shell option true can lead to security vulnerabilities, as the arguments are not escaped, only concatenated.";

export function invocation(file: unknown, given: unknown[], givenOptions: Options): Invocation {
  // As in Node, nothing that is put on `Object.prototype` can choose a shell or a directory.
  const options: Options = Object.assign(Object.create(null), givenOptions);
  validateText(file, "file");
  if (file === "") throw invalidArgValue("file", file, "cannot be empty");
  const args = given.map((arg) => `${arg}`);
  for (const [index, arg] of args.entries()) validateText(arg, `args[${index}]`);
  validateOptions(options);

  const label = [file, ...args].join(" ");
  const shell = options.shell === true ? "/bin/sh" : options.shell;
  if (shell && args.length > 0) warnOnce("DEP0190", UNESCAPED_ARGUMENTS);
  const program = shell || file;
  const argv = [options.argv0 ?? program, ...(shell ? ["-c", label] : args)];
  return { program, argv, label, options, cwd: directory(options.cwd), env: environment(options.env ?? process.env) };
}

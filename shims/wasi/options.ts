// Checks the arguments of `wasi.run`, and turns them into what the worker takes.
import { invalidArgType, invalidArgValue } from "../internal/errors.ts";
import { validateArray, validateObject, validateOneOf } from "../internal/validate.ts";
import { Buffer } from "../node/buffer/index.ts";
import { bytesOf, toPath } from "../node/fs/arguments.ts";
import path from "../node/path/index.ts";
import process from "../node/process/index.ts";
import { isURL } from "../node/url/file-url.ts";
import { isAnyArrayBuffer } from "../node/util/types.ts";

export type Bytes = ArrayBufferView | ArrayBufferLike;

export interface Options {
  /** Without the program's name. */
  args?: readonly (string | number)[];
  env?: Record<string, string | number | undefined>;
  stdin?: string | Bytes;
  cwd?: string | URL;
  /** Directories under other names, in place of all files at their real paths. */
  preopens?: Record<string, string | URL>;
  stdio?: "pipe" | "inherit";
}

export interface Job {
  args: string[];
  env: [string, string][];
  cwd: string;
  preopens?: [string, string][];
  streams: boolean;
}

export interface Program {
  name: string;
  path?: string;
  bytes?: Uint8Array;
}

const KNOWN: (keyof Options)[] = ["args", "env", "stdin", "cwd", "preopens", "stdio"];

const absolute = (given: unknown, name: string) => {
  const text = toPath(given, name).toString();
  // Not `path.resolve`, which would take `link/..` out without looking.
  return path.isAbsolute(text) ? text : `${process.cwd()}/${text}`;
};

function toBytes(value: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(value)) return bytesOf(value);
  return isAnyArrayBuffer(value) ? new Uint8Array(value) : undefined;
}

function toWord(value: unknown, name: string): string {
  if (typeof value !== "string" && typeof value !== "number") throw invalidArgType(name, "string", value);
  if (`${value}`.includes("\0")) throw invalidArgValue(name, value, "must be a string without null bytes");
  return `${value}`;
}

export function toProgram(given: unknown): Program {
  const bytes = toBytes(given);
  if (bytes) return { name: "program.wasm", bytes };
  if (typeof given !== "string" && !isURL(given)) {
    throw invalidArgType("program", ["string", "URL", "Uint8Array", "ArrayBuffer"], given);
  }
  const file = absolute(given, "program");
  return { name: path.basename(file), path: file };
}

export function toJob(name: string, options: Options): Job {
  validateObject(options, "options");
  const unknown = Object.keys(options).find((key) => !KNOWN.includes(key as keyof Options));
  if (unknown) throw invalidArgValue("options", unknown, `has a key that is none of ${KNOWN.join(", ")}`);
  const { args = [], env = process.env, preopens, stdio = "pipe" } = options;
  validateArray(args, "options.args");
  validateObject(env, "options.env");
  if (preopens !== undefined) validateObject(preopens, "options.preopens");
  validateOneOf(stdio, "options.stdio", ["pipe", "inherit"]);

  const cwd = options.cwd === undefined ? process.cwd() : path.resolve(absolute(options.cwd, "options.cwd"));
  // Under other preopens, the real directory would mean nothing.
  const variables = Object.entries(preopens ? env : { ...env, PWD: cwd }).filter(([, value]) => value !== undefined);
  return {
    args: [name, ...Array.from(args, (arg, index) => toWord(arg, `options.args[${index}]`))],
    env: variables.map(([key, value]) => [toWord(key, "options.env"), toWord(value, `options.env.${key}`)]),
    cwd,
    preopens: preopens && Object.entries(preopens).map(([as, real]) => [as, absolute(real, `options.preopens.${as}`)]),
    streams: stdio === "inherit",
  };
}

/** `undefined` stands for the run's own input. */
export function toInput({ stdin, stdio }: Options): Uint8Array | undefined {
  if (stdin === undefined) return stdio === "inherit" ? undefined : new Uint8Array();
  const bytes = typeof stdin === "string" ? Buffer.from(stdin) : toBytes(stdin);
  if (!bytes) throw invalidArgType("options.stdin", ["string", "Uint8Array", "ArrayBuffer"], stdin);
  return bytes;
}

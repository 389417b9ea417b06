// Reads the arguments of `request` and `get`.
import type { ClientRequestArgs } from "node:http";
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateNumber } from "../../internal/validate.ts";
import { URL } from "../../web/standard.ts";
import process from "../process/index.ts";
import { urlToHttpOptions } from "../url/index.ts";
import type { Agent } from "./agent.ts";
import { invalidToken } from "./errors.ts";
import type { IncomingMessage } from "./incoming.ts";
import { isToken } from "./validation.ts";

export interface RequestOptions extends Omit<ClientRequestArgs, "agent" | "_defaultAgent"> {
  agent?: Agent | false | null;
  _defaultAgent?: Agent;
}
export type ResponseListener = (response: IncomingMessage) => void;

const MAX_TIMEOUT = 2 ** 31 - 1;

/** Also true for a URL of another implementation, but not for the result of `url.parse`. */
function isUrl(value: unknown): value is URL {
  const { href, protocol, auth, path } = Object(value);
  return Boolean(href && protocol) && auth === undefined && path === undefined;
}

/** Takes `(url?, options?, listener?)`. The options that it gives are a copy. */
export function readArguments(args: unknown[]): [RequestOptions, ResponseListener | undefined] {
  const [first] = args;
  const url = typeof first === "string" ? new URL(first) : isUrl(first) ? first : undefined;
  const [second, third] = url ? args.slice(1) : args;
  const [options, listener] = typeof second === "function" ? [undefined, second] : [second, third];
  const merged = Object.assign(Object.create(null), url && urlToHttpOptions(url), options);
  return [merged, listener as ResponseListener | undefined];
}

export function chooseAgent({ agent, createConnection }: RequestOptions, fallback: Agent): Agent | undefined {
  if (agent === false) return Reflect.construct(fallback.constructor, []);
  if (agent === null || agent === undefined) return typeof createConnection === "function" ? undefined : fallback;
  if (typeof agent.addRequest === "function") return agent;
  throw invalidArgType("options.agent", ["Agent-like Object", "undefined", "false"], agent);
}

export function hostOf(options: RequestOptions): string {
  for (const name of ["hostname", "host"] as const) {
    const value = options[name];
    if (typeof (value ?? "") !== "string")
      throw invalidArgType(`options.${name}`, ["string", "undefined", "null"], value);
    if (value) return value;
  }
  return "localhost";
}

export function methodOf({ method }: RequestOptions): string {
  if (typeof (method ?? "") !== "string") throw invalidArgType("options.method", "string", method);
  if (method && !isToken(method)) throw invalidToken("Method", method);
  return method ? method.toUpperCase() : "GET";
}

export function validatePath(path: unknown): void {
  if (!/[^!-\xff]/.test(String(path))) return;
  throw nodeError(TypeError, "ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters");
}

export function timeoutOf(value: unknown, name: string): number {
  validateNumber(value, name);
  if (!Number.isFinite(value) || value < 0) {
    const message = `The value of "${name}" is out of range. It must be a non-negative finite number. Received ${value}`;
    throw nodeError(RangeError, "ERR_OUT_OF_RANGE", message);
  }
  if (value <= MAX_TIMEOUT) return value;
  const warning = `${value} does not fit into a 32-bit signed integer.\nTimer duration was truncated to ${MAX_TIMEOUT}.`;
  process.emitWarning(warning, "TimeoutOverflowWarning");
  return MAX_TIMEOUT;
}

/** The host as it stands in a URL or a Host header. */
export function bracketed(host: string): string {
  return host.indexOf(":") !== host.lastIndexOf(":") && !host.startsWith("[") ? `[${host}]` : host;
}

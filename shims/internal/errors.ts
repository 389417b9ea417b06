import { lacking } from "./lack.ts";
import { describeErrno } from "./system-constants.ts";

type Coded<E> = E & { code: string };

function inspect(value: unknown, options?: { depth: number }): string {
  // Lazy, because `inspect` itself throws these errors.
  const util: { inspect(value: unknown, options?: object): string } = require("../node/util/inspect.ts");
  return util.inspect(value, options);
}

function toStringWithCode(this: Coded<Error>): string {
  return `${this.name} [${this.code}]: ${this.message}`;
}

/** An error as Node's own are: it has a `code`, which its stack and `toString()` show. */
export function nodeError<E extends Error>(Class: new (message: string) => E, code: string, message: string): Coded<E> {
  const error = Object.assign(new Class(message), { code });
  Object.defineProperty(error, "toString", { value: toStringWithCode, writable: true, configurable: true });
  error.stack = error.stack?.replace(`${error.name}: `, `${error.name} [${code}]: `);
  return error;
}

/** How Node words the "Received ..." part of a message. */
export function describeReceived(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") {
    return value.constructor && "name" in value.constructor
      ? `an instance of ${value.constructor.name}`
      : inspect(value, { depth: -1 });
  }
  const shown = typeof value === "string" && value.length > 28 ? `${value.slice(0, 25)}...` : value;
  return `type ${typeof value} (${inspect(shown)})`;
}

function either(words: string[]): string {
  return words.length < 3 ? words.join(" or ") : `${words.slice(0, -1).join(", ")}, or ${words.at(-1)}`;
}

const TYPE_NAME = /^(string|[fF]unction|number|[oO]bject|boolean|bigint|symbol)$/;
const CLASS_NAME = /^[A-Z][a-zA-Z0-9]*$/;

function describeExpected(expected: string[]): string {
  let types = expected.filter((name) => TYPE_NAME.test(name)).map((name) => name.toLowerCase());
  const classes = expected.filter((name) => !TYPE_NAME.test(name) && CLASS_NAME.test(name));
  const others = expected.filter((name) => !TYPE_NAME.test(name) && !CLASS_NAME.test(name));
  if (classes.length > 0 && types.includes("object")) {
    types = types.filter((name) => name !== "object");
    classes.push("Object");
  }
  const parts: string[] = [];
  if (types.length > 0) parts.push(`${types.length > 1 ? "one " : ""}of type ${either(types)}`);
  if (classes.length > 0) parts.push(`an instance of ${either(classes)}`);
  if (others.length > 1) parts.push(`one of ${either(others)}`);
  if (others.length === 1) parts.push(others[0] === others[0].toLowerCase() ? others[0] : `an ${others[0]}`);
  return parts.join(" or ");
}

const roleOf = (name: string) => (name.includes(".") ? "property" : "argument");

export function invalidArgType(name: string, expected: string | string[], actual: unknown): Coded<TypeError> {
  const subject = name.endsWith(" argument") ? name : `"${name}" ${roleOf(name)}`;
  const message = `The ${subject} must be ${describeExpected([expected].flat())}. Received ${describeReceived(actual)}`;
  return nodeError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

export function invalidArgValue(name: string, value: unknown, reason = "is invalid"): Coded<TypeError> {
  const shown = inspect(value);
  const received = shown.length > 128 ? `${shown.slice(0, 128)}...` : shown;
  return nodeError(TypeError, "ERR_INVALID_ARG_VALUE", `The ${roleOf(name)} '${name}' ${reason}. Received ${received}`);
}

export function outOfRange(name: string, range: string, value: unknown): Coded<RangeError> {
  const whole = typeof value === "bigint" || Number.isInteger(value);
  const shown = inspect(value);
  const received = whole && Math.abs(Number(value)) > 2 ** 32 ? shown.replace(/\B(?=(\d{3})+n?$)/g, "_") : shown;
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${received}`;
  return nodeError(RangeError, "ERR_OUT_OF_RANGE", message);
}

export class AbortError extends Error {
  code = "ABORT_ERR";
  override name = "AbortError";

  constructor(message = "The operation was aborted", options?: ErrorOptions) {
    super(message, options);
  }
}

export function notSupported(what: string, wayOut: string): Coded<Error> {
  return lacking(nodeError(Error, "ERR_NOT_SUPPORTED", `${what} is not supported in pi-run-code; ${wayOut}`));
}

export interface Paths {
  path?: string;
  dest?: string;
}

/** A failed system call as `fs` reports one. `errno` is the system's positive number. */
export function systemError(errno: number, syscall: string, paths: Paths = {}): NodeJS.ErrnoException {
  const [code, meaning] = describeErrno(errno);
  const from = paths.path === undefined ? "" : ` '${paths.path}'`;
  const to = paths.dest === undefined ? "" : ` -> '${paths.dest}'`;
  const error = new Error(`${code}: ${meaning}, ${syscall}${from}${to}`);
  return Object.assign(error, { errno: -errno, code, syscall }, paths);
}

/** A failed system call as `child_process`, `process.kill` and streams report one. */
export function errnoError(errno: number, syscall: string): NodeJS.ErrnoException {
  const [code] = describeErrno(errno);
  return Object.assign(new Error(`${syscall} ${code}`), { errno: -errno, code, syscall });
}

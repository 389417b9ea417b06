// The Console class, and the methods that every console has.

import type { ConsoleOptions } from "node:console";
import type { InspectOptions } from "node:util";
import { nodeError } from "../../internal/errors.ts";
import { validateArray, validateInteger, validateObject, validateOneOf } from "../../internal/validate.ts";
import { now } from "../../runtime/loop.ts";
import type { Level } from "../../runtime/output.ts";
import { currentProcess, shouldColorize } from "../util/environment.ts";
import { formatList } from "../util/format.ts";
import { inspect } from "../util/inspect.ts";
import { renderTable } from "./table.ts";

/** Where a console's lines go, and how they look there. */
interface Destination {
  groupIndentation: number;
  inspectOptions(level: Level): InspectOptions | undefined;
  write(level: Level, text: string): void;
  clear?(): void;
}

interface State {
  destination: Destination;
  indent: string;
  counts: Map<string, number>;
  timers: Map<string, number>;
}

const STATE = Symbol("state");

interface Host extends Record<Level, (...args: unknown[]) => void> {
  [STATE]: State;
}

function writeLine({ destination, indent }: State, level: Level, text: string): void {
  destination.write(level, `${indent === "" ? text : indent + text.replaceAll("\n", `\n${indent}`)}\n`);
}

function print(state: State, level: Level, args: unknown[]): void {
  writeLine(state, level, formatList(args, state.destination.inspectOptions(level)));
}

function formatDuration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Number(milliseconds.toFixed(3))}ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(3)}s`;
  const seconds = ((milliseconds % 60_000) / 1000).toFixed(3).padStart(6, "0");
  const minutes = Math.floor(milliseconds / 60_000);
  if (minutes < 60) return `${minutes}:${seconds} (m:ss.mmm)`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds} (h:mm:ss.mmm)`;
}

function logTime(host: Host, method: string, label: string, data: unknown[]): void {
  const start = host[STATE].timers.get(label);
  if (start === undefined) currentProcess().emitWarning(`No such label '${label}' for console.${method}()`);
  else host.log("%s: %s", label, formatDuration(now() - start), ...data);
}

function group(this: Host, ...label: unknown[]): void {
  if (label.length > 0) this.log(...label);
  this[STATE].indent += " ".repeat(this[STATE].destination.groupIndentation);
}

function printer(level: Level) {
  return function (this: Host, ...args: unknown[]): void {
    print(this[STATE], level, args);
  };
}

const methods = {
  log: printer("log"),
  info: printer("info"),
  debug: printer("debug"),
  warn: printer("warn"),
  error: printer("error"),
  dirxml: printer("log"),
  group,
  groupCollapsed: group,

  groupEnd(this: Host): void {
    this[STATE].indent = this[STATE].indent.slice(this[STATE].destination.groupIndentation);
  },

  dir(this: Host, value: unknown, options?: InspectOptions): void {
    const defaults = this[STATE].destination.inspectOptions("log");
    writeLine(this[STATE], "log", inspect(value, { customInspect: false, ...defaults, ...options }));
  },

  table(this: Host, data: unknown, columns?: string[]): void {
    if (columns !== undefined) validateArray(columns, "properties");
    const isTabular = typeof data === "object" && data !== null;
    this.log(isTabular ? renderTable(data, columns, this[STATE].destination.inspectOptions("log")) : data);
  },

  trace(this: Host, ...args: unknown[]): void {
    const trace = {
      name: "Trace",
      message: formatList(args, this[STATE].destination.inspectOptions("error")),
      stack: "",
    };
    Error.captureStackTrace(trace, methods.trace);
    this.error(trace.stack);
  },

  assert(this: Host, condition: unknown, ...args: unknown[]): void {
    if (condition) return;
    if (typeof args[0] === "string") this.warn(`Assertion failed: ${args[0]}`, ...args.slice(1));
    else this.warn("Assertion failed", ...args);
  },

  clear(this: Host): void {
    this[STATE].destination.clear?.();
  },

  count(this: Host, label: unknown = "default"): void {
    const name = `${label}`;
    const count = (this[STATE].counts.get(name) ?? 0) + 1;
    this[STATE].counts.set(name, count);
    this.log(`${name}: ${count}`);
  },

  countReset(this: Host, label: unknown = "default"): void {
    if (!this[STATE].counts.delete(`${label}`)) currentProcess().emitWarning(`Count for '${label}' does not exist`);
  },

  time(this: Host, label: unknown = "default"): void {
    if (this[STATE].timers.has(`${label}`))
      currentProcess().emitWarning(`Label '${label}' already exists for console.time()`);
    else this[STATE].timers.set(`${label}`, now());
  },

  timeLog(this: Host, label: unknown = "default", ...data: unknown[]): void {
    logTime(this, "timeLog", `${label}`, data);
  },

  timeEnd(this: Host, label: unknown = "default"): void {
    logTime(this, "timeEnd", `${label}`, []);
    this[STATE].timers.delete(`${label}`);
  },
};

/** Makes `host` a console. Its methods are bound, since they are often passed around alone. */
export function attachConsole(host: Record<string, unknown>, destination: Destination): void {
  const state: State = { destination, indent: "", counts: new Map(), timers: new Map() };
  Object.defineProperties(host, {
    [STATE]: { value: state },
    [Symbol.toStringTag]: { value: "console", configurable: true },
  });
  for (const [name, standard] of Object.entries(methods)) {
    const method = host[name] ?? standard;
    const bound = (...args: unknown[]) => Reflect.apply(method as () => void, host, args);
    host[name] = Object.defineProperty(bound, "name", { value: name });
  }
}

const ignore = () => {};

function writeIgnoringErrors(stream: NodeJS.WritableStream, text: string): void {
  const swallowNextError = () => stream.listenerCount?.("error") === 0 && stream.once("error", ignore);
  try {
    swallowNextError();
    stream.write(text, (error) => error && swallowNextError());
  } catch (error) {
    if (error instanceof RangeError && error.message.includes("call stack")) throw error;
  } finally {
    stream.removeListener?.("error", ignore);
  }
}

function streamDestination(options: ConsoleOptions): Destination {
  const {
    stdout,
    stderr = stdout,
    ignoreErrors = true,
    colorMode = "auto",
    groupIndentation = 2,
    inspectOptions,
  } = options;
  for (const [name, stream] of Object.entries({ stdout, stderr })) {
    if (typeof stream?.write === "function") continue;
    throw nodeError(TypeError, "ERR_CONSOLE_WRITABLE_STREAM", `Console expects a writable stream instance for ${name}`);
  }
  validateOneOf(colorMode, "colorMode", ["auto", true, false]);
  validateInteger(groupIndentation, "groupIndentation", 0, 1000);
  if (inspectOptions !== undefined) validateObject(inspectOptions, "options.inspectOptions");
  const optionsOf = (stream: NodeJS.WritableStream): InspectOptions | undefined =>
    inspectOptions instanceof Map ? inspectOptions.get(stream) : (inspectOptions as InspectOptions | undefined);
  if (options.colorMode !== undefined && [stdout, stderr].some((stream) => optionsOf(stream)?.colors !== undefined)) {
    const message = 'Option "options.inspectOptions.color" cannot be used in combination with option "colorMode"';
    throw nodeError(TypeError, "ERR_INCOMPATIBLE_OPTION_PAIR", message);
  }

  const streamOf = (level: Level) => (level === "warn" || level === "error" ? stderr : stdout) as NodeJS.WriteStream;
  return {
    groupIndentation,
    inspectOptions(level) {
      const chosen = optionsOf(streamOf(level));
      return {
        ...chosen,
        colors: chosen?.colors ?? (colorMode === "auto" ? shouldColorize(streamOf(level)) : colorMode),
      };
    },
    write: (level, text) => (ignoreErrors ? writeIgnoringErrors(streamOf(level), text) : streamOf(level).write(text)),
    clear: () => streamOf("log").isTTY && stdout.write("\x1b[1;1H\x1b[0J"),
  };
}

type Stream = NodeJS.WritableStream;

// Not a class: it may be called without `new`.
export function Console(
  this: Record<string, unknown>,
  first: ConsoleOptions | Stream,
  stderr?: Stream,
  ignoreErrors?: boolean,
): unknown {
  if (new.target === undefined) return Reflect.construct(Console, [first, stderr, ignoreErrors]);
  const isStream = !first || typeof (first as Stream).write === "function";
  const options = isStream ? { stdout: first as Stream, stderr, ignoreErrors } : (first as ConsoleOptions);
  attachConsole(this, streamDestination(options));
  return Object.defineProperties(this, {
    _stdout: { value: options.stdout, configurable: true },
    _stderr: { value: options.stderr ?? options.stdout, configurable: true },
  });
}
Object.assign(Console.prototype, methods);
Object.defineProperty(Console, Symbol.hasInstance, { value: (value: unknown) => STATE in Object(value) });

// assert.AssertionError

import type { InspectOptions } from "node:util";
import { type AnyFunction, validateObject } from "../../internal/validate.ts";
import { inspect } from "../util/inspect.ts";
import { CUSTOM } from "../util/printer/settings.ts";
import { describeMismatch, type Mismatch } from "./messages.ts";

export interface Failure extends Partial<Mismatch> {
  message?: unknown;
  stackStartFn?: AnyFunction;
  /** The older name of `stackStartFn`. */
  stackStartFunction?: AnyFunction;
}

/** Two stacks always differ, and would drown the difference that matters. */
function withoutStack(error: Error): Error {
  const copy = Object.assign(Object.create(Object.getPrototypeOf(error)), error);
  Object.defineProperty(copy, "message", { value: error.message });
  if (!Object.hasOwn(error, "cause")) return copy;
  return Object.defineProperty(copy, "cause", {
    value: error.cause instanceof Error ? withoutStack(error.cause) : error.cause,
  });
}

function shortened(value: unknown): unknown {
  if (typeof value !== "string") return value;
  const lines = value.split("\n", 11);
  if (lines.length > 10) return `${lines.slice(0, 10).join("\n")}\n...`;
  // Node drops the start, which the message has shown.
  return value.length > 512 ? `${value.slice(512)}...` : value;
}

export class AssertionError extends Error {
  declare generatedMessage: boolean;
  declare code: "ERR_ASSERTION";
  declare actual: unknown;
  declare expected: unknown;
  declare operator: string | undefined;
  declare diff: Mismatch["diff"];

  constructor(options: Failure) {
    validateObject(options, "options");
    const { message, operator, diff = "simple" } = options;
    let { actual, expected } = options;
    if ((message ?? null) === null && actual instanceof Error && expected instanceof Error) {
      [actual, expected] = [withoutStack(actual), withoutStack(expected)];
    }
    super(describeMismatch({ actual, expected, operator, diff }, message));
    Object.assign(this, { generatedMessage: !message, code: "ERR_ASSERTION", actual, expected, operator, diff });
    // The stack takes the name as it is when first read, and must show the code.
    const name = { __proto__: null, value: "AssertionError [ERR_ASSERTION]", writable: true, configurable: true };
    Object.defineProperty(this, "name", name);
    Error.captureStackTrace(this, options.stackStartFn ?? options.stackStartFunction ?? new.target);
    void this.stack;
    this.name = "AssertionError";
  }

  override toString(): string {
    return `${this.name} [${this.code}]: ${this.message}`;
  }

  /** The message already shows both values in full. */
  [CUSTOM](_depth: number, options: InspectOptions): string {
    const { actual, expected } = this;
    Object.assign(this, { actual: shortened(actual), expected: shortened(expected) });
    try {
      return inspect(this, { ...options, customInspect: false, depth: 0 });
    } finally {
      Object.assign(this, { actual, expected });
    }
  }
}

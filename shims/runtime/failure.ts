// How an uncaught error is reported.

import { core } from "../internal/core.ts";
import { isDenialError, quotesDenial } from "../internal/denial.ts";
import { explainLack } from "../internal/lack.ts";
import { inspect } from "../node/util/inspect.ts";
import type { Failure } from "./outcome.ts";
import { SNIPPET_NAME, snippetPosition } from "./stack.ts";

const MAX_CAUSES = 5;
const FRAME = /^ {4}at /;
const SNIPPET_FRAME = new RegExp(`^ {4}at ${SNIPPET_NAME}:(\\d+):(\\d+)$`, "m");

const isError = (value: unknown): value is Error => value instanceof Error || core.isNativeError(value);

function summary(thrown: unknown): string {
  if (!isError(thrown)) return typeof thrown === "string" ? thrown : inspect(thrown);
  const { name, message, code } = thrown as NodeJS.ErrnoException;
  const label = name === "Error" && thrown.constructor?.name ? thrown.constructor.name : name;
  const words = label === "Error" && message ? `${message}` : [label, message].filter(Boolean).join(": ");
  return typeof code === "string" && !words.includes(code) ? `${words} [${code}]` : words;
}

function causesOf(thrown: unknown): unknown[] {
  const found = new Set([thrown]);
  for (const error of found) {
    if (!isError(error) || found.size > MAX_CAUSES) continue;
    const { cause, errors, error: failure, suppressed } = error as Partial<AggregateError & SuppressedError>;
    const inner = [cause, failure, suppressed, ...(Array.isArray(errors) ? errors.slice(0, MAX_CAUSES) : [])];
    for (const one of inner) if (one !== undefined && one !== null) found.add(one);
  }
  return [...found].slice(1);
}

function framesOf(error: Error): string[] {
  const lines = String(error.stack).split("\n");
  const frames = lines.slice(lines.findLastIndex((line) => !FRAME.test(line)) + 1);
  // Unbounded recursion repeats one frame.
  return frames.filter((frame, index) => frame !== frames[index - 1]);
}

function positionOf(errors: unknown[], message: string): Failure["position"] {
  const found = errors.map(snippetPosition).find(Boolean);
  // zx makes its error when the command ends, and names the line that started it in the message.
  const named = SNIPPET_FRAME.exec(message);
  if (found) return [found.line, found.column];
  return named ? [Number(named[1]), Number(named[2])] : undefined;
}

export function describeFailure(thrown: unknown): Failure {
  try {
    const causes = causesOf(thrown);
    const own = summary(thrown);
    const because = causes.map(summary).filter((cause) => !own.includes(cause));
    const message = explainLack([thrown, ...causes], [own, ...because].join("\nCaused by: "));
    return {
      kind: [thrown, ...causes].some(isDenialError) || quotesDenial(message) ? "denied" : "runtime",
      message,
      position: positionOf([thrown, ...causes], message),
      stack: isError(thrown) ? [message, ...framesOf(thrown)].join("\n") : undefined,
    };
  } catch {
    return { kind: "runtime", message: "the snippet threw a value that cannot be shown" };
  }
}

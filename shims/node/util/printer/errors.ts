// The shape of an error: its stack, tidied.

import { currentProcess } from "../environment.ts";
import type { Key } from "../introspection.ts";
import { isError } from "../types.ts";
import { attempt, type Identity, title } from "./identity.ts";
import type { Printer } from "./printer.ts";
import type { Shape } from "./shapes.ts";

const FRAME = "\n    at";

function stackOf(printer: Printer, error: Error): string {
  const stack: unknown = attempt(() => error.stack);
  if (typeof stack === "string" && stack !== "") return stack;
  const summary = Error.prototype.toString.call(error);
  if (!stack) return summary;
  printer.ancestors.push(error);
  const shown = printer.nested(stack, 0, 4);
  printer.ancestors.pop();
  return `${summary}\n    ${shown}`;
}

/** Puts the class into a stack that only has the inherited name, as with `class NotFound extends Error`. */
function withClassName(stack: string, errorName: unknown, identity: Identity): string {
  const name = String(errorName);
  if (typeof errorName !== "string") return stack.replace(name, () => `${name} [${title(identity, "Error")}]`);
  let shown = name;
  if (identity.className === null) {
    shown = /^[A-Z][\w [\]()-]+(?=:|\n {4}at)|^[\w-]*Error$/.exec(stack)?.[0] ?? "";
  } else if (!name.endsWith("Error") || !stack.startsWith(name) || !/^[:\n]?$/.test(stack.charAt(name.length))) {
    return stack;
  }
  const label = title(identity, shown || "Error");
  if (!label.includes(name)) return `${label} [${name}]${stack.slice(shown.length)}`;
  return shown === "" ? `${label}: ${stack}` : label + stack.slice(shown.length);
}

function matchingRun(left: string[], leftStart: number, right: string[], rightStart: number): number {
  let length = 0;
  while (leftStart + length < left.length && left[leftStart + length] === right[rightStart + length]) length++;
  return length;
}

/** The first run of at least four lines of `lines` that is also in `others`. */
export function sharedRun(lines: string[], others: string[]): { start: number; length: number } | undefined {
  for (const [start, line] of lines.entries()) {
    const length = matchingRun(lines, start, others, others.indexOf(line));
    if (length > 3) return { start, length };
  }
  return undefined;
}

function elideFramesOfCause(printer: Printer, frames: string[], cause: unknown): void {
  const stack = isError(cause) ? stackOf(printer, cause) : "";
  const run = stack.includes(FRAME) && sharedRun(frames, stack.slice(stack.indexOf(FRAME) + 1).split("\n"));
  if (!run) return;
  const note = `    ... ${run.length - 2} lines matching cause stack trace ...`;
  frames.splice(run.start + 1, run.length - 2, printer.style(note, "undefined"));
}

/** Replaces the repeats that recursion leaves with one line. */
function collapseRepeats(printer: Printer, frames: string[]): void {
  if (frames.length <= 10 || frames.length - new Set(frames).size <= 3) return;
  for (let start = 0; start < frames.length; start++) {
    let best = { period: 0, repeats: 0 };
    for (
      let next = frames.indexOf(frames[start], start + 1);
      next !== -1;
      next = frames.indexOf(frames[start], next + 1)
    ) {
      const period = next - start;
      const repeats = Math.floor(matchingRun(frames, next, frames, start) / period);
      if (period * repeats > best.period * best.repeats) best = { period, repeats };
    }
    const count = best.period * best.repeats;
    if (count < 3) continue;
    const what = best.repeats > 1 ? `${best.period} lines ${best.repeats} times...` : "lines ...";
    start += best.period;
    frames.splice(
      start,
      count,
      printer.style(`    ... collapsed ${count} duplicate lines matching above ${what}`, "undefined"),
    );
  }
}

/** Dims Node's own frames and the working directory, and underlines package names. */
function colorFrame(printer: Printer, frame: string): string {
  const dim = (text: string) => printer.style(text, "undefined");
  if (/^ {4}at (?:[^/\\(]+ \()?node:.+:\d+:\d+\)?$/.test(frame)) return dim(frame);
  const line = frame.replace(/(?<=[/\\]node_modules[/\\])(?:@[^/\\]+[/\\])?[^/\\]+/g, (name) =>
    printer.style(name, "module"),
  );
  const cwd = attempt(() => currentProcess().cwd());
  const match = cwd !== undefined && new RegExp(`(\\()?(?:file://)?${RegExp.escape(cwd)}.`).exec(line);
  if (!match) return line;
  const rest = line.slice(match.index + match[0].length);
  return (
    line.slice(0, match.index) + dim(match[0]) + (match[1] && rest.endsWith(")") ? rest.slice(0, -1) + dim(")") : rest)
  );
}

function keysBesideStack(printer: Printer, error: Error, stack: string): Key[] {
  const isInStack = (key: Key) => {
    if (key !== "name" && key !== "message") return key === "stack";
    return attempt(() => typeof error[key] !== "string" || stack.includes(error[key])) === true;
  };
  const keys = printer.keysOf(error).filter((key) => printer.settings.showHidden || !isInStack(key));
  if (Object.hasOwn(error, "cause") && !keys.includes("cause")) keys.push("cause");
  const hasErrors = Object.hasOwn(error, "errors") && Array.isArray(attempt(() => Reflect.get(error, "errors")));
  if (hasErrors && !keys.includes("errors")) keys.push("errors");
  return keys;
}

export function errorShape(printer: Printer, error: Error, identity: Identity): Shape {
  const original = attempt(() => stackOf(printer, error));
  if (original === undefined) return { head: Object.prototype.toString.call(error) };
  const keys = keysBesideStack(printer, error, original);
  let stack = withClassName(original, attempt(() => error.name) ?? "Error", identity);

  // A message may itself hold lines that look like frames.
  const message = attempt(() => error.message);
  const messageAt = typeof message === "string" && message !== "" ? stack.indexOf(message) : -1;
  const framesAt = stack.indexOf(FRAME, messageAt > 0 ? messageAt + String(message).length : 0);
  if (framesAt === -1) {
    stack = `[${stack}]`;
  } else {
    const frames = stack.slice(framesAt + 1).split("\n");
    elideFramesOfCause(
      printer,
      frames,
      attempt(() => error.cause),
    );
    collapseRepeats(printer, frames);
    const lines = printer.settings.colors ? frames.map((frame) => colorFrame(printer, frame)) : frames;
    stack = `${stack.slice(0, framesAt)}\n${lines.join("\n")}`;
  }
  return { head: printer.indented(stack), keys };
}

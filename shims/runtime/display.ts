// How a returned or printed value is shown.
import { core } from "../internal/core.ts";
import { inspect } from "../node/util/inspect.ts";
import type { Shown } from "./outcome.ts";
import { writeOutput } from "./output.ts";

/** A method that gives the text which stands for an object, as its output does for a command's result. */
export const AS_TEXT = Symbol("as text");
/** The same for a result's `text`, which need not repeat what the run has printed. */
export const AS_NEW_TEXT = Symbol("as new text");

const INSPECT_OPTIONS = { depth: 8, maxArrayLength: 1000, maxStringLength: null };
const NOT_JSON = Symbol("not JSON");
// Kept, since a snippet may replace them.
const { stringify, parse } = JSON;

function textOf(value: unknown, key: symbol = AS_TEXT): unknown {
  const method = typeof value === "object" && value !== null && Reflect.get(value, key);
  return typeof method === "function" ? method.call(value) : value;
}

/** A Buffer has a JSON form, but nobody wants to read it. */
let holdsBuffer = false;

/** A replacer that gives up on whatever JSON would turn into `{}`, `null` or nothing. */
function faithfully(this: Record<string, unknown>, key: string, converted: unknown): unknown {
  switch (typeof converted) {
    case "string":
      return converted.toWellFormed();
    case "number":
      if (Number.isFinite(converted)) return converted;
      throw NOT_JSON;
    case "boolean":
    case "undefined":
      return converted;
    case "object": {
      if (converted === null || Array.isArray(converted)) return converted;
      const text = textOf(converted);
      if (text !== converted) return text;
      holdsBuffer ||= ArrayBuffer.isView(this[key]);
      if (Object.prototype.toString.call(converted) === "[object Object]") return converted;
    }
  }
  throw NOT_JSON;
}

function toJson(value: unknown): string | undefined {
  try {
    const json = stringify(value, faithfully);
    // What is left of lone surrogates is in keys. Some readers of JSON refuse them.
    return json?.includes("\\ud") ? json.replace(/\\\\|\\ud[89a-f]../g, (s) => (s.length > 2 ? "\ufffd" : s)) : json;
  } catch {
    // Also a cycle, or a getter that throws.
    return undefined;
  }
}

function inspectSafely(value: unknown): string {
  try {
    return inspect(value, INSPECT_OPTIONS);
  } catch (error) {
    return `[a value that could not be shown: ${core.isNativeError(error) ? error : "its inspection threw"}]`;
  }
}

const MAX_JSON_LENGTH = 16 * 1024 * 1024;

const MAX_ROW_LENGTH = 100;
/** A longer text is cut before a model sees it. */
const MAX_REFLOWED_LENGTH = 1024 * 1024;
/**
 * An inner array or object, none of whose members takes several lines. No line of a string can end in a bracket.
 * A line can match in one way only, or a list that does not match would take exponential time.
 */
const FLAT = /[[{]\n(?:[^\n]*[^[{\n]\n){1,32}? +[\]}]/g;

/** Puts each inner array and object on one line if it fits, so that a list of records reads as a table. */
function withShortRows(indented: string): string {
  if (indented.length > MAX_REFLOWED_LENGTH) return indented;
  const joined = indented.replace(FLAT, (flat) => {
    const row = flat.replace(/,\n +/g, ", ").replace(/\n +/g, "");
    return row.length <= MAX_ROW_LENGTH ? row : flat;
  });
  return joined === indented ? joined : withShortRows(joined);
}

export function describeValue(value: unknown): Shown {
  holdsBuffer = false;
  const json = ArrayBuffer.isView(value) ? undefined : toJson(value);
  if (json === undefined || holdsBuffer) return { json, shown: inspectSafely(value) };
  // Too large to be a result; indenting it would only run into the memory limit first.
  if (json.length > MAX_JSON_LENGTH) return { shown: json };
  const data = parse(json);
  const newText = typeof data === "string" ? textOf(value, AS_NEW_TEXT) : undefined;
  if (typeof newText === "string" && typeof value === "object") return { json, shown: newText };
  return { json, shown: typeof data === "string" ? data : withShortRows(stringify(data, undefined, 2)) };
}

function shownText(value: unknown): string {
  const text = textOf(value);
  return typeof text === "string" ? text : describeValue(value).shown;
}

export function print(...values: unknown[]): void {
  writeOutput("log", `${values.map(shownText).join(" ")}\n`);
}

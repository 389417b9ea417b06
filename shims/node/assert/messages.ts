// The generated messages of failed assertions.

import { type Edit, shortestEdits } from "../util/diff.ts";
import { inspect } from "../util/inspect.ts";

export type DiffMode = "simple" | "full";

export interface Mismatch {
  actual: unknown;
  expected: unknown;
  operator: string | undefined;
  diff: DiffMode;
}

/** The operators whose messages hold a diff, even beneath a message of the caller's. */
const DIFF_HEADINGS = new Map<unknown, string>([
  ["strictEqual", "Expected values to be strictly equal:"],
  ["deepStrictEqual", "Expected values to be strictly deep-equal:"],
  ["partialDeepStrictEqual", "Expected values to be partially and strictly deep-equal:"],
]);

const LEGEND = "+ actual - expected";
const SKIPPED = "\n... Skipped lines";
const CONTEXT_LINES = 5;
const MAX_LINES = 50;
/** Two values whose text together is no longer than this are shown on one line. */
const SHORT_PAIR = 12;
const TERMINAL_WIDTH = 80;

const isObject = (value: unknown) => typeof value === "object" && value !== null;

function show(value: unknown): string {
  const whole = { depth: 1000, maxArrayLength: Number.POSITIVE_INFINITY, getters: true };
  return inspect(value, {
    ...whole,
    compact: false,
    sorted: true,
    customInspect: false,
    showHidden: false,
    showProxy: false,
  });
}

function oneLineDiff({ actual, expected }: Mismatch, left: string, right: string): string {
  const quotes = [actual, expected].filter((value) => typeof value === "string").length * 2;
  const length = left.length + right.length;
  if (length - quotes <= SHORT_PAIR && (actual !== 0 || expected !== 0)) return `\n${left} !== ${right}`;
  const at = length <= TERMINAL_WIDTH ? left.split("").findIndex((unit, index) => unit !== right[index]) : -1;
  return `${LEGEND}\n\n+ ${left}\n- ${right}${at >= 3 ? `\n${" ".repeat(at + 2)}^` : ""}`;
}

/** The last entry of an object lacks the comma that the same entry has elsewhere. */
function mergeIgnoringComma(left: string, right: string): string | undefined {
  if (left === right || left === `${right},`) return left;
  return `${left},` === right ? right : undefined;
}

function lineDiff(edits: Edit[]): string {
  const lines: string[] = [];
  let common: string[] = [];
  let hasSkipped = false;
  for (const [side, line] of edits) {
    if (side === 0) {
      common.push(`  ${line}`);
      continue;
    }
    if (common.length > CONTEXT_LINES + 2) {
      common.splice(CONTEXT_LINES, common.length - CONTEXT_LINES - 1, "...");
      hasSkipped = true;
    }
    lines.push(...common, `${side === 1 ? "+" : "-"} ${line}`);
    common = [];
  }
  lines.push(...common.slice(0, CONTEXT_LINES));
  return `${LEGEND}${hasSkipped ? SKIPPED : ""}\n\n${lines.join("\n").trimEnd()}`;
}

function withDiff(mismatch: Mismatch, custom: unknown): string {
  const { actual, expected, operator, diff } = mismatch;
  const [left, right] = [show(actual).split("\n"), show(expected).split("\n")];
  const areObjects = isObject(actual) && isObject(expected);
  const areReferences = areObjects || (typeof actual === "function" && typeof expected === "function");
  let heading = DIFF_HEADINGS.get(operator);
  if (operator === "strictEqual" && areReferences) heading = 'Expected "actual" to be reference-equal to "expected":';
  let body: string;
  if (left.length === 1 && right.length === 1 && !areObjects) {
    body = oneLineDiff(mismatch, left[0], right[0]);
  } else if (left.join("\n") === right.join("\n")) {
    heading = "Values have same structure but are not reference-equal:";
    const isCut = left.length > MAX_LINES && diff !== "full";
    body = isCut ? `${SKIPPED}\n${left.slice(0, MAX_LINES).join("\n")}\n...}` : `\n${left.join("\n")}`;
  } else {
    body = lineDiff(shortestEdits(left, right, isObject(actual) ? mergeIgnoringComma : undefined));
  }
  return `${custom || heading}\n${body}\n`;
}

function unwantedEquality({ actual, operator, diff }: Mismatch): string {
  let heading = 'Expected "actual" not to be strictly deep-equal to:';
  if (operator === "notStrictEqual") {
    const isReference = Object(actual) === actual;
    heading = `Expected "actual" ${isReference ? 'not to be reference-equal to "expected"' : "to be strictly unequal to"}:`;
  }
  const lines = show(actual).split("\n");
  if (lines.length > MAX_LINES && diff !== "full") lines.splice(MAX_LINES - 4, lines.length, "...");
  if (lines.length > 1) return `${heading}\n\n${lines.join("\n")}\n`;
  return heading + (lines[0].length > 5 ? "\n\n" : " ") + lines[0];
}

function looseComparison({ actual, expected, operator, diff }: Mismatch): string {
  const cut = (text: string, limit: number) =>
    text.length > limit && diff !== "full" ? `${text.slice(0, limit - 3)}...` : text;
  const [left, right] = [show(actual), show(expected)];
  if (operator === "notDeepEqual" && left === right)
    return cut(`Expected "actual" not to be loosely deep-equal to:\n\n${left}`, 1024);
  if (operator !== "deepEqual" && operator !== "notDeepEqual")
    return `${cut(left, 512)} ${operator} ${cut(right, 512)}`;
  const not = operator === "deepEqual" ? "" : "not ";
  const paragraphs = [
    `Expected values ${not}to be loosely deep-equal:`,
    cut(left, 512),
    `should ${not}loosely deep-equal`,
    cut(right, 512),
  ];
  return paragraphs.join("\n\n");
}

export function describeMismatch(mismatch: Mismatch, custom: unknown): string {
  if (DIFF_HEADINGS.has(mismatch.operator)) return withDiff(mismatch, custom);
  if (custom !== undefined && custom !== null) return String(custom);
  const wantedDifference = mismatch.operator === "notStrictEqual" || mismatch.operator === "notDeepStrictEqual";
  return wantedDifference ? unwantedEquality(mismatch) : looseComparison(mismatch);
}

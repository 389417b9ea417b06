// The assertions about what is thrown or rejected.

import { describeReceived, invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { isDeepStrictEqual } from "../util/deep-equal.ts";
import { inspect } from "../util/inspect.ts";
import { isError, isPromise, isRegExp } from "../util/types.ts";
import { AssertionError } from "./assertion-error.ts";
import { ambiguousArgument, failureWith, generatedFailure } from "./failure.ts";

type Bag = Record<string, unknown>;
type Outcome = { thrown: unknown } | undefined;
type Expectation = [expected?: unknown, message?: unknown];

const NOUNS = { throws: "exception", doesNotThrow: "exception", rejects: "rejection", doesNotReject: "rejection" };
type Operator = keyof typeof NOUNS;

const EXPECTATION_TYPES = ["Object", "Error", "Function", "RegExp"];

function outcomeOf(fn: unknown): Outcome {
  validateFunction(fn, "fn");
  try {
    fn();
    return undefined;
  } catch (thrown) {
    return { thrown };
  }
}

function isThenable(value: unknown): boolean {
  if (isPromise(value)) return true;
  return (
    typeof value === "object" && ["then", "catch"].every((name) => typeof (value as Bag | null)?.[name] === "function")
  );
}

async function settlementOf(source: unknown): Promise<Outcome> {
  const promise = typeof source === "function" ? source() : source;
  if (!isThenable(promise)) {
    if (typeof source !== "function") throw invalidArgType("promiseFn", ["Function", "Promise"], source);
    const message = `Expected instance of Promise to be returned from the "promiseFn" function but got ${describeReceived(promise)}.`;
    throw nodeError(TypeError, "ERR_INVALID_RETURN_VALUE", message);
  }
  try {
    await promise;
    return undefined;
  } catch (thrown) {
    return { thrown };
  }
}

function wrongClass(thrown: unknown, wanted: string): string {
  const start = `The error is expected to be an instance of "${wanted}". Received`;
  if (!isError(thrown)) return `${start} "${inspect(thrown, { depth: -1 })}"`;
  const name = thrown.constructor?.name || thrown.name;
  const received = name === wanted ? "an error with identical name but a different prototype." : `"${name}"`;
  return `${start} ${received}${thrown.message ? `\n\nError message:\n\n${thrown.message}` : ""}`;
}

/** Says why a pattern, a class or a validation function does not accept `thrown`, if it does not. */
function objection(thrown: unknown, expected: unknown): string | undefined {
  if (isRegExp(expected)) {
    if (expected.test(String(thrown))) return undefined;
    return `The input did not match the regular expression ${inspect(expected)}. Input:\n\n${inspect(String(thrown))}\n`;
  }
  if (typeof expected !== "function") throw invalidArgType("expected", ["Function", "RegExp"], expected);
  if (expected.prototype !== undefined && thrown instanceof expected) return undefined;
  if (Object.prototype.isPrototypeOf.call(Error, expected)) return wrongClass(thrown, expected.name);
  const verdict = expected.call({}, thrown);
  if (verdict === true) return undefined;
  const name = expected.name ? `"${expected.name}" ` : "";
  const caught = isError(thrown) ? `\n\nCaught error:\n\n${thrown}` : "";
  return `The ${name}validation function is expected to return "true". Received ${inspect(verdict)}${caught}`;
}

/** Its name heads the diff of the compared properties. */
class Comparison {}

/** The compared properties of both sides, if any differ. A pattern that matches counts as the text. */
function differingProperties(thrown: Bag, expected: Bag): [Comparison, Comparison] | undefined {
  const keys = Object.keys(expected).concat(expected instanceof Error ? ["name", "message"] : []);
  if (keys.length === 0) throw invalidArgValue("error", expected, "may not be an empty object");
  const [found, wanted] = [new Comparison() as Bag, new Comparison() as Bag];
  for (const key of keys) {
    const [value, pattern] = [thrown[key], expected[key]];
    if (key in thrown) found[key] = value;
    wanted[key] = typeof value === "string" && isRegExp(pattern) && pattern.test(value) ? value : pattern;
  }
  return isDeepStrictEqual(found, wanted) ? undefined : [found, wanted];
}

function checkThrown(operator: Operator, actual: unknown, expected: unknown, message: unknown): void {
  const failure = { actual, expected, operator };
  if (typeof expected === "function" || isRegExp(expected)) {
    const reason = objection(actual, expected);
    if (reason === undefined) return;
    throw message ? new AssertionError({ ...failure, message }) : generatedFailure({ ...failure, message: reason });
  }
  const hasProperties = typeof actual === "object" && actual !== null;
  const sides = hasProperties ? differingProperties(actual as Bag, expected as Bag) : [actual, expected];
  if (sides === undefined) return;
  if (message && hasProperties) throw failureWith([message], failure);
  throw Object.assign(
    new AssertionError({ actual: sides[0], expected: sides[1], operator: "deepStrictEqual", message }),
    failure,
  );
}

function expectFailure(operator: Operator, outcome: Outcome, args: Expectation): void {
  let [expected, message] = args;
  if (typeof expected === "string" && args.length === 1) {
    const thrown = outcome?.thrown;
    const isRecord = typeof thrown === "object" && thrown !== null;
    if ((isRecord ? (thrown as Bag).message : thrown) === expected) {
      throw ambiguousArgument(
        "error/message",
        `The error ${isRecord ? "message " : ""}"${expected}" is identical to the message.`,
      );
    }
    [expected, message] = [undefined, expected];
  }
  if (expected !== undefined && typeof expected !== "object" && typeof expected !== "function") {
    throw invalidArgType("error", EXPECTATION_TYPES, expected);
  }
  if (outcome === undefined) {
    const name = (expected as Bag | undefined)?.name;
    const text = `Missing expected ${NOUNS[operator]}${name ? ` (${name})` : ""}${message ? `: ${message}` : "."}`;
    throw new AssertionError({ expected, operator, message: text });
  }
  if (expected) checkThrown(operator, outcome.thrown, expected, message);
}

function expectSuccess(operator: Operator, outcome: Outcome, args: Expectation): void {
  if (outcome === undefined) return;
  const [expected, message] = typeof args[0] === "string" ? [undefined, args[0]] : args;
  const actual = outcome.thrown;
  if (expected && objection(actual, expected) !== undefined) throw actual;
  const text = `Got unwanted ${NOUNS[operator]}${message ? `: ${message}` : "."}\nActual message: "${(actual as Bag)?.message}"`;
  throw new AssertionError({ actual, expected, operator, message: text });
}

const framesOf = (stack: unknown) => (typeof stack === "string" ? (stack.match(/\n {4}at.*/g) ?? []) : []) as string[];

/** An assertion that nobody awaits fails with no frames, so it is given those of its call. */
async function judgeSettlement(operator: Operator, source: unknown, judge: (outcome: Outcome) => void): Promise<void> {
  const origin = new Error();
  const outcome = await settlementOf(source);
  try {
    judge(outcome);
  } catch (error) {
    if (error instanceof AssertionError && error !== outcome?.thrown && framesOf(error.stack).length === 0) {
      error.stack += `\n    at assert.${operator} (node:assert)${framesOf(origin.stack).join("")}`;
    }
    throw error;
  }
}

export const exceptionAssertions = {
  throws(fn: unknown, ...args: Expectation): void {
    expectFailure("throws", outcomeOf(fn), args);
  },

  rejects(source: unknown, ...args: Expectation): Promise<void> {
    return judgeSettlement("rejects", source, (outcome) => expectFailure("rejects", outcome, args));
  },

  doesNotThrow(fn: unknown, ...args: Expectation): void {
    expectSuccess("doesNotThrow", outcomeOf(fn), args);
  },

  doesNotReject(source: unknown, ...args: Expectation): Promise<void> {
    return judgeSettlement("doesNotReject", source, (outcome) => expectSuccess("doesNotReject", outcome, args));
  },

  ifError(value: unknown): void {
    if (value === null || value === undefined) return;
    const { message, stack } = value as Bag;
    const shown =
      typeof value === "object" && typeof message === "string"
        ? message || (value.constructor?.name ?? "")
        : inspect(value);
    const failure = new AssertionError({
      actual: value,
      expected: null,
      operator: "ifError",
      message: `ifError got unwanted exception: ${shown}`,
    });
    // The stack goes on with that of the original error, from the first frame that they share.
    const original = framesOf(stack);
    const ours = String(failure.stack);
    const shared = original.find((frame) => ours.includes(frame));
    failure.stack = (shared ? ours.slice(0, ours.indexOf(shared)) : ours) + original.join("");
    throw failure;
  },
};

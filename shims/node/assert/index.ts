// node:assert

import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateOneOf } from "../../internal/validate.ts";
import { deepEqual, isDeepStrictEqual } from "../util/deep-equal.ts";
import { inspect } from "../util/inspect.ts";
import { isError, isRegExp } from "../util/types.ts";
import { AssertionError } from "./assertion-error.ts";
import { callingExpression } from "./call-source.ts";
import { exceptionAssertions } from "./exceptions.ts";
import { failureWith, generatedFailure } from "./failure.ts";
import type { DiffMode } from "./messages.ts";

interface Options {
  diff?: DiffMode;
  strict?: boolean;
  skipPrototype?: boolean;
}

const OPTIONS = Symbol("options");

/** An instance of `Assert`, or whatever else a detached method was called on. */
type Receiver = { [OPTIONS]?: Options } | undefined;
type Test = (actual: unknown, expected: unknown, options?: Options) => boolean;

function comparison(operator: string, passes: Test) {
  return function (this: Receiver, ...args: unknown[]): void {
    if (args.length < 2) {
      throw nodeError(TypeError, "ERR_MISSING_ARGS", 'The "actual" and "expected" arguments must be specified');
    }
    const [actual, expected] = args;
    const options = this?.[OPTIONS];
    if (!passes(actual, expected, options))
      throw failureWith(args.slice(2), { actual, expected, operator, diff: options?.diff });
  };
}

function patternCheck(operator: "match" | "doesNotMatch") {
  return function (this: Receiver, actual: unknown, expected: unknown, ...message: unknown[]): void {
    if (!isRegExp(expected)) throw invalidArgType("regexp", "RegExp", expected);
    if (typeof actual === "string" && expected.test(actual) === (operator === "match")) return;
    const failure = { actual, expected, operator, diff: this?.[OPTIONS]?.diff };
    if (message[0]) throw failureWith(message, failure);
    const verb = operator === "match" ? "did not match" : "was expected to not match";
    const reason =
      typeof actual === "string"
        ? `The input ${verb} the regular expression ${inspect(expected)}. Input:\n\n${inspect(actual)}\n`
        : `The "string" argument must be of type string. Received type ${typeof actual} (${inspect(actual)})`;
    throw generatedFailure({ ...failure, message: reason });
  };
}

function checkTruthy(args: unknown[]): void {
  if (args[0]) return;
  const failure = { actual: args[0], expected: true, operator: "==" };
  if (args.length === 0) throw generatedFailure({ ...failure, message: "No value argument passed to `assert.ok()`" });
  if (args[1] !== undefined && args[1] !== null) throw failureWith(args.slice(1), failure);
  const source = callingExpression();
  throw generatedFailure({
    ...failure,
    message: source && `The expression evaluated to a falsy value:\n\n  ${source}\n`,
  });
}

// biome-ignore lint/suspicious/noDoubleEquals: this is what the loose assertions test
const looselyEqual: Test = (actual, expected) => actual == expected || Object.is(actual, expected);
const looselyDeepEqual: Test = (actual, expected) => deepEqual(actual, expected, "loose");
const strictlyDeepEqual: Test = (actual, expected, options) =>
  isDeepStrictEqual(actual, expected, options?.skipPrototype);
const not =
  (test: Test): Test =>
  (...args) =>
    !test(...args);

const assertions = {
  ok: (...args: unknown[]) => checkTruthy(args),
  fail(this: Receiver, message?: unknown): never {
    if (isError(message)) throw message;
    const failure = { operator: "fail", diff: this?.[OPTIONS]?.diff };
    throw message === undefined
      ? generatedFailure({ ...failure, message: "Failed" })
      : new AssertionError({ ...failure, message });
  },
  equal: comparison("==", looselyEqual),
  notEqual: comparison("!=", not(looselyEqual)),
  deepEqual: comparison("deepEqual", looselyDeepEqual),
  notDeepEqual: comparison("notDeepEqual", not(looselyDeepEqual)),
  deepStrictEqual: comparison("deepStrictEqual", strictlyDeepEqual),
  notDeepStrictEqual: comparison("notDeepStrictEqual", not(strictlyDeepEqual)),
  strictEqual: comparison("strictEqual", Object.is),
  notStrictEqual: comparison("notStrictEqual", not(Object.is)),
  partialDeepStrictEqual: comparison("partialDeepStrictEqual", (actual, expected) =>
    deepEqual(actual, expected, "partial"),
  ),
  match: patternCheck("match"),
  doesNotMatch: patternCheck("doesNotMatch"),
  ...exceptionAssertions,
};
for (const [name, assertion] of Object.entries(assertions)) Object.defineProperty(assertion, "name", { value: name });

const strictAssertions = {
  equal: assertions.strictEqual,
  notEqual: assertions.notStrictEqual,
  deepEqual: assertions.deepStrictEqual,
  notDeepEqual: assertions.notDeepStrictEqual,
};

// Not a class, so that a call without `new` gets Node's error code.
function Assert(this: object, given?: Options): void {
  if (!new.target) {
    throw nodeError(
      TypeError,
      "ERR_CONSTRUCT_CALL_REQUIRED",
      "Class constructor Assert cannot be invoked without `new`",
    );
  }
  const options = { strict: true, ...given };
  if (options.diff !== undefined) validateOneOf(options.diff, "options.diff", ["simple", "full"]);
  Object.defineProperty(this, OPTIONS, { value: options });
  Object.assign(this, { AssertionError }, options.strict ? strictAssertions : {});
}
Object.assign(Assert.prototype, assertions);

function assert(...args: unknown[]): void {
  checkTruthy(args);
}

export function strict(...args: unknown[]): void {
  checkTruthy(args);
}

const members = { AssertionError, ...assertions, strict, Assert } satisfies Record<
  keyof typeof import("node:assert"),
  unknown
>;
Object.assign(strict, members, strictAssertions);

export default Object.assign(assert, members);

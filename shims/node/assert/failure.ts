// Turns the `message` arguments of a failed assertion into the error to throw.

import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { formatList } from "../util/format.ts";
import { attempt } from "../util/printer/identity.ts";
import { isError } from "../util/types.ts";
import { AssertionError, type Failure } from "./assertion-error.ts";

export function ambiguousArgument(name: string, reason: string): Error {
  return nodeError(TypeError, "ERR_AMBIGUOUS_ARGUMENT", `The "${name}" argument is ambiguous. ${reason}`);
}

/** For a message that we wrote, and not the caller. */
export function generatedFailure(failure: Failure): AssertionError {
  return Object.assign(new AssertionError(failure), { generatedMessage: true });
}

/** `message` is nothing, a format string with its values, an error, or a function that gives the text. */
export function failureWith(message: unknown[], failure: Failure): Error {
  const [first, ...rest] = message;
  if (message.length === 0) return new AssertionError(failure);
  if (typeof first === "string") return new AssertionError({ ...failure, message: formatList(message) });
  if (!isError(first) && typeof first !== "function") throw invalidArgType("message", ["string", "function"], first);
  if (rest.length > 0) {
    const what = isError(first)
      ? `was passed as error object "${first}"`
      : `with function "${first.name || "anonymous"}"`;
    throw ambiguousArgument("message", `The error message ${what} has trailing arguments that would be ignored.`);
  }
  if (isError(first)) return first;
  const text: unknown = attempt(() => first(failure.actual, failure.expected));
  return new AssertionError({ ...failure, message: typeof text === "string" ? text : undefined });
}

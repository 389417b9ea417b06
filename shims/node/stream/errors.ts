// Makes readable-stream throw our errors. Its modules take these as they load, so this comes first.
import errors from "readable-stream/lib/ours/errors.js";
import {
  AbortError,
  describeReceived,
  invalidArgType,
  invalidArgValue,
  nodeError,
  outOfRange,
} from "../../internal/errors.ts";

const CHUNK_TYPES = ["string", "Buffer", "TypedArray", "DataView"];

const builders: Record<string, ((...args: never[]) => Error) | undefined> = {
  ERR_INVALID_ARG_TYPE: (name: string, expected: string[], actual: unknown) =>
    invalidArgType(name, name === "chunk" ? CHUNK_TYPES : expected, actual),
  ERR_INVALID_ARG_VALUE: invalidArgValue,
  ERR_OUT_OF_RANGE: outOfRange,
  ERR_INVALID_RETURN_VALUE: (expected: string, name: string, actual: unknown) =>
    nodeError(
      TypeError,
      "ERR_INVALID_RETURN_VALUE",
      `Expected ${expected} to be returned from the "${name}" function but got ${describeReceived(actual)}.`,
    ),
  ERR_MISSING_ARGS: (name: string) =>
    nodeError(TypeError, "ERR_MISSING_ARGS", `The "${name}" argument must be specified`),
  ERR_ILLEGAL_CONSTRUCTOR: () => nodeError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor"),
  ERR_UNKNOWN_ENCODING: unknownEncoding,
};

export function unknownEncoding(encoding: unknown): Error {
  const shown = typeof encoding === "string" ? encoding : require("../util/inspect.ts").inspect(encoding);
  return nodeError(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${shown}`);
}

for (const code of new Set([...Object.keys(errors.codes), ...Object.keys(builders)])) {
  const Original = errors.codes[code];
  const builder = builders[code];
  // Not an arrow: the package calls these both with and without `new`.
  function build(...args: never[]): Error {
    if (builder) return builder(...args);
    const worded = new Original(...args);
    return nodeError(worded instanceof TypeError ? TypeError : Error, code, worded.message);
  }
  Reflect.set(errors.codes, code, build);
}
errors.AbortError = AbortError;

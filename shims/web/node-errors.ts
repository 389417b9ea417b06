// deno_web fails in its own words, and without a `code`. Programs test for Node's.

import { nodeError } from "../internal/errors.ts";
import { hiddenProxy } from "../internal/hidden-proxy.ts";

type Restate = (match: RegExpExecArray, self: unknown) => Error;

export function invalidURL(input: string, base?: string): TypeError {
  const error = Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input });
  return base === undefined ? error : Object.assign(error, { base });
}

const typeError = (code: string, message: string) => () => nodeError(TypeError, code, message);
const invalidState = (words: string) => typeError("ERR_INVALID_STATE", `Invalid state: ${words}`);
const missing = (words: string) => typeError("ERR_MISSING_ARGS", `The ${words} must be specified`);

const restatements = (): [RegExp, Restate][] => [
  [/^Invalid URL: '(.*?)'(?: with base '(.*)')?$/s, ([, input, base]) => invalidURL(input, base)],
  [/^Failed to (construct 'URL'|execute '(URL\.\w+|\w+' on 'URL)'): 1 argument/, missing('"url" argument')],
  [/on 'URLSearchParams': 1 argument required/, missing('"name" argument')],
  [/on 'URLSearchParams': 2 arguments required/, missing('"name" and "value" arguments')],
  [/in the parameter list/, typeError("ERR_INVALID_TUPLE", "Each query pair must be an iterable [name, value] tuple")],
  [/^Failed to construct 'File': 2 arguments/, missing('"fileBits" and "fileName" arguments')],
  [/can not be converted to sequence/, typeError("ERR_INVALID_ARG_TYPE", "Value cannot be converted to sequence.")],
  [
    /^Failed to execute 'decode' on 'TextDecoder': Argument 1/,
    typeError(
      "ERR_INVALID_ARG_TYPE",
      'The "list" argument must be an instance of SharedArrayBuffer, ArrayBuffer or ArrayBufferView.',
    ),
  ],
  [
    /^The encoding label provided \('(.*)'\)/s,
    ([, label]) => nodeError(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`),
  ],
  [
    /^The encoded data is not valid/,
    (_, decoder) =>
      Object.assign(new TypeError(`The encoded data was not valid for encoding ${(decoder as TextDecoder).encoding}`), {
        code: "ERR_ENCODING_INVALID_ENCODED_DATA",
      }),
  ],
  [/^ReadableStream is (already )?locked|a locked ReadableStream/, invalidState("ReadableStream is locked")],
  [/^The stream is already locked|(Writable|writable )[sS]tream is.* locked/, invalidState("WritableStream is locked")],
  [/^The stream controller cannot close|^Closed already requested/, invalidState("Controller is already closed")],
];

function restated(error: unknown, self?: unknown): unknown {
  if (!(error instanceof Error) || "code" in error) return error;
  for (const [pattern, restate] of restatements()) {
    const match = pattern.exec(error.message);
    if (match) return restate(match, self);
  }
  return error;
}

/** The same class, whose constructor throws Node's errors. */
export function restatingConstructor<Class extends new (...args: never[]) => object>(Class: Class): Class {
  const proxy: Class = hiddenProxy(Class, {
    construct(_, args, target) {
      try {
        return Reflect.construct(Class, args, target === proxy ? Class : target);
      } catch (error) {
        throw restated(error);
      }
    },
  });
  Class.prototype.constructor = proxy;
  return proxy;
}

/** Makes these methods or setters throw, or reject with, Node's errors. */
export function restateMembers(owner: object, names: string): void {
  for (const name of names.split(" ")) {
    const { value, set } = Object.getOwnPropertyDescriptor(owner, name) as PropertyDescriptor;
    const original = set ?? value;
    const { [name]: restating } = {
      [name](...args: unknown[]): unknown {
        try {
          const result = Reflect.apply(original, this, args);
          return result instanceof Promise ? result.catch((error) => Promise.reject(restated(error))) : result;
        } catch (error) {
          throw restated(error, this);
        }
      },
    };
    Object.defineProperty(restating, "length", { value: original.length });
    Object.defineProperty(owner, name, set ? { set: restating } : { value: restating });
  }
}

// What the functions of node:crypto have in common in their arguments and results.

import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { hiddenProxy } from "../../internal/hidden-proxy.ts";
import { validateFunction, validateString } from "../../internal/validate.ts";
import { completeLater } from "../../runtime/loop.ts";
import { Bytes, encode, viewBytes } from "../buffer/bytes.ts";
import { decode, requireEncoding } from "../buffer/encodings.ts";
import { isAnyArrayBuffer } from "../util/types.ts";
import { type Algorithm, findAlgorithm } from "./algorithms.ts";

export const VIEW_TYPES = ["Buffer", "TypedArray", "DataView"];
export const BINARY_TYPES = ["string", "ArrayBuffer", ...VIEW_TYPES];
export const NO_BYTES = new Uint8Array(0);

export type Binary = string | ArrayBufferView | ArrayBufferLike;

export const isBinary = (value: unknown): value is Binary =>
  typeof value === "string" || ArrayBuffer.isView(value) || isAnyArrayBuffer(value);

export function bytesOf(value: unknown, name: string, encoding?: unknown, expected = BINARY_TYPES): Uint8Array {
  if (!isBinary(value)) throw invalidArgType(name, expected, value);
  if (typeof value !== "string") return viewBytes(value);
  return encode(value, !encoding || encoding === "buffer" ? "utf8" : requireEncoding(encoding));
}

/** A copy outside the Buffer pool, where a secret would be visible through other Buffers. */
export function joined(...parts: ArrayLike<number>[]): Buffer<ArrayBuffer> {
  const whole = new Bytes(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

export function encoded(bytes: Uint8Array, encoding?: unknown): Buffer | string {
  return !encoding || encoding === "buffer" ? joined(bytes) : decode(bytes, requireEncoding(encoding));
}

export function digestNamed(name: unknown, argument: string): Algorithm {
  validateString(name, argument);
  const algorithm = findAlgorithm(name);
  if (algorithm && !algorithm.isExtendable) return algorithm;
  throw nodeError(TypeError, "ERR_CRYPTO_INVALID_DIGEST", `Invalid digest: ${name}`);
}

/** Does the work in a later turn of the event loop, and gives the callback its results or its error. */
export function workLater(callback: unknown, work: () => unknown[]): undefined {
  validateFunction(callback, "callback");
  completeLater(() => {
    let outcome: unknown[];
    try {
      outcome = [null, ...work()];
    } catch (error) {
      outcome = [error];
    }
    Reflect.apply(callback, undefined, outcome);
  });
}

/** Splits `[options], callback`. */
export function optionsAndCallback<T>(options: T, callback: unknown): [T | undefined, unknown] {
  return typeof options === "function" && callback === undefined ? [undefined, options] : [options, callback];
}

/** As in Node, each class may also be called without `new`. */
export function callable<Classes extends Record<string, new (...args: never[]) => object>>(classes: Classes): Classes {
  const handler = { apply: (Class: Classes[string], _this: unknown, args: never[]) => new Class(...args) };
  return Object.fromEntries(
    Object.entries(classes).map(([name, Class]) => [name, hiddenProxy(Class, handler)]),
  ) as Classes;
}

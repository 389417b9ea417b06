// Deep equality in the four flavours of node:assert and node:util.

import { URL } from "../../web/standard.ts";
import { compareBytes, viewBytes } from "../buffer/bytes.ts";
import { enumerableKeys, isEnumerable, type Key, namedKeys, unbox } from "./introspection.ts";
import * as types from "./types.ts";

/** With "partial", `expected` may leave out properties and items that `actual` has. */
export type Mode = "strict" | "strict-ignoring-prototypes" | "loose" | "partial";

type Bag = Record<Key, unknown>;
type Entry = readonly [key: unknown, value: unknown];

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;
const tagOf = (value: object) => Object.prototype.toString.call(value);

/** The kinds with state beyond their properties. Equal objects are of the same kind. */
const KINDS = {
  array: Array.isArray,
  view: ArrayBuffer.isView,
  set: types.isSet,
  map: types.isMap,
  date: types.isDate,
  regexp: types.isRegExp,
  memory: types.isAnyArrayBuffer,
  error: types.isError,
  boxed: types.isBoxedPrimitive,
  url: (value: object) => value instanceof URL,
  key: (value: object) => types.isKeyObject(value) || types.isCryptoKey(value),
  opaque: (value: object) => types.isWeakMap(value) || types.isWeakSet(value) || types.isPromise(value),
};
type Kind = keyof typeof KINDS;
const KIND_NAMES = Object.keys(KINDS) as Kind[];

function kindOf(value: object, tag: string): Kind | undefined {
  return tag === "[object Object]" && !(Symbol.toStringTag in value)
    ? undefined
    : KIND_NAMES.find((kind) => KINDS[kind](value));
}

function haveSameClass(actual: object, expected: object): boolean {
  if (Object.getPrototypeOf(actual) === Object.getPrototypeOf(expected)) return true;
  const isInherited = actual.constructor !== undefined && !Object.hasOwn(actual, "constructor");
  return isInherited && actual.constructor === expected.constructor;
}

function isSubsequence<T>(whole: ArrayLike<T>, part: ArrayLike<T>, equal: (left: T, right: T) => boolean): boolean {
  let matched = 0;
  for (let index = 0; matched < part.length && whole.length - index >= part.length - matched; index++) {
    if (equal(whole[index], part[matched])) matched++;
  }
  return matched === part.length;
}

/** The indices that are not holes. An array may be far too long to walk. */
function presentIndices(array: unknown[]): number[] {
  const keys = Object.keys(array);
  const named = namedKeys(array, false).filter((key) => typeof key === "string").length;
  return keys.slice(0, keys.length - named).map(Number);
}

class Comparison {
  readonly #mode: Mode;
  /** The objects being compared further up, on either side, by which cycles are noticed. */
  readonly #open = new Set<object>();

  constructor(mode: Mode) {
    this.#mode = mode;
  }

  readonly equal = (actual: unknown, expected: unknown): boolean => {
    if (Object.is(actual, expected)) return true;
    if (isObject(actual) && isObject(expected)) return this.#objects(actual, expected);
    // biome-ignore lint/suspicious/noDoubleEquals: this is what loose means
    return this.#mode === "loose" && !isObject(actual) && !isObject(expected) && actual == expected;
  };

  #sizesAgree(actual: number, expected: number): boolean {
    return this.#mode === "partial" ? actual >= expected : actual === expected;
  }

  #objects(actual: object, expected: object): boolean {
    if (this.#mode === "strict" && !haveSameClass(actual, expected)) return false;
    const tag = tagOf(actual);
    if (tag !== tagOf(expected)) return false;
    const kind = kindOf(actual, tag);
    if (kind !== kindOf(expected, tag)) return false;

    const open = this.#open;
    if (open.has(actual) || open.has(expected)) return open.has(actual) && open.has(expected);
    open.add(actual).add(expected);
    const result = this.#contents(kind, actual, expected) && this.#properties(kind, actual, expected);
    open.delete(actual);
    open.delete(expected);
    return result;
  }

  #keys(kind: Kind | undefined, value: object): Key[] {
    const keys = kind === "array" || kind === "view" ? namedKeys(value, false) : enumerableKeys(value);
    // The symbols of a URL hold caches.
    return this.#mode === "loose" || kind === "url" ? keys.filter((key) => typeof key === "string") : keys;
  }

  #properties(kind: Kind | undefined, actual: object, expected: object): boolean {
    const keys = this.#keys(kind, expected);
    if (this.#mode !== "partial" && keys.length !== this.#keys(kind, actual).length) return false;
    for (const key of keys) {
      if (!isEnumerable(actual, key) || !this.equal((actual as Bag)[key], (expected as Bag)[key])) return false;
    }
    return true;
  }

  #contents(kind: Kind | undefined, actual: unknown, expected: unknown): boolean {
    const same = (read: (value: never) => unknown) => Object.is(read(actual as never), read(expected as never));
    switch (kind) {
      case undefined:
        return true;
      case "array":
        return this.#arrays(actual as unknown[], expected as unknown[]);
      case "view":
        return same(types.typedArrayKind) && this.#bytes(actual as NodeJS.TypedArray, expected as NodeJS.TypedArray);
      case "memory":
        return this.#bytes(actual as ArrayBuffer, expected as ArrayBuffer);
      case "set":
      case "map":
        return this.#collections(actual as Set<unknown>, expected as Set<unknown>);
      case "date":
        return same((date) => Date.prototype.getTime.call(date));
      case "regexp":
        return same(({ source, flags, lastIndex }: RegExp) => `${lastIndex}/${source}/${flags}`);
      case "error":
        return this.#errors(actual as Bag, expected as Bag);
      case "boxed":
        return same(unbox);
      case "url":
        return same((url: URL) => url.href);
      case "key":
        return (
          require("../crypto/keys/key-object.ts").holdSameKey(actual, expected) &&
          ["algorithm", "usages", "extractable"].every((name) =>
            this.equal((actual as Bag)[name], (expected as Bag)[name]),
          )
        );
      case "opaque":
        return false;
    }
  }

  #arrays(actual: unknown[], expected: unknown[]): boolean {
    if (!this.#sizesAgree(actual.length, expected.length)) return false;
    if (this.#mode === "partial") {
      const [whole, part] = [actual, expected].map((array) => presentIndices(array).map((index) => array[index]));
      return isSubsequence(whole, part, this.equal);
    }
    for (let index = 0; index < actual.length; index++) {
      const [left, right] = [actual[index], expected[index]];
      if ((left === undefined && !(index in actual)) || (right === undefined && !(index in expected))) {
        const indices = presentIndices(expected);
        if (indices.length !== presentIndices(actual).length) return false;
        return indices.every((at) => at < index || (at in actual && this.equal(actual[at], expected[at])));
      }
      if (!this.equal(left, right)) return false;
    }
    return true;
  }

  #bytes(actual: NodeJS.TypedArray | ArrayBuffer, expected: NodeJS.TypedArray | ArrayBuffer): boolean {
    const [left, right] = [viewBytes(actual), viewBytes(expected)];
    if (left.length !== right.length) return this.#mode === "partial" && isSubsequence(left, right, Object.is);
    if (this.#mode === "loose" && types.typedArrayKind(actual)?.startsWith("Float")) {
      return (actual as Float64Array).every((number, index) => number === (expected as Float64Array)[index]);
    }
    return compareBytes(left, right) === 0;
  }

  #errors(actual: Bag, expected: Bag): boolean {
    const isPartial = this.#mode === "partial";
    const hasCause = Object.hasOwn(expected, "cause");
    if (Object.hasOwn(actual, "cause") !== hasCause && (hasCause || !isPartial)) return false;
    return ["message", "name", "cause", "errors"].every((key) => {
      const isLeftOut = isPartial && (expected[key] === undefined || (key === "message" && expected[key] === ""));
      return isLeftOut || isEnumerable(expected, key) || this.equal(actual[key], expected[key]);
    });
  }

  /** Entries with the same key settle each other; each of the rest is searched for. */
  #collections(actual: Set<unknown> | Map<unknown, unknown>, expected: Set<unknown> | Map<unknown, unknown>): boolean {
    if (!this.#sizesAgree(actual.size, expected.size)) return false;
    const map = types.isMap(actual) ? (actual as Map<unknown, unknown>) : undefined;
    const wanted = new Map<unknown, unknown>();
    for (const [key, value] of expected.entries()) {
      if (actual.has(key) && (map === undefined || this.equal(map.get(key), value))) continue;
      if (!isObject(key) && this.#mode !== "loose") return false;
      wanted.set(key, value);
    }
    if (wanted.size === 0) return true;

    const candidates: Entry[] = [...actual.entries()].filter(([key]) => wanted.has(key) || !expected.has(key));
    const matches = (left: Entry, right: Entry) =>
      this.equal(left[0], right[0]) && (!map || this.equal(left[1], right[1]));
    // From the end, so that two collections in the same order take linear time.
    return [...wanted].reverse().every((entry) => {
      const index = candidates.findLastIndex((candidate) => matches(candidate, entry));
      return index !== -1 && candidates.splice(index, 1).length === 1;
    });
  }
}

export function deepEqual(actual: unknown, expected: unknown, mode: Mode): boolean {
  return new Comparison(mode).equal(actual, expected);
}

export function isDeepStrictEqual(actual: unknown, expected: unknown, skipPrototype?: unknown): boolean {
  return deepEqual(actual, expected, skipPrototype ? "strict-ignoring-prototypes" : "strict");
}

// How the web's interfaces take their arguments and show themselves, with Node's messages.
import type { InspectOptions } from "node:util";
import { inspect } from "../../node/util/inspect.ts";
import { invalidURL } from "../node-errors.ts";
import { URL } from "../standard.ts";

export const INSPECT: unique symbol = Symbol.for("nodejs.util.inspect.custom");

export const isToken = (text: string) => /^[!#$%&'*+.^_`|~\w-]+$/.test(text);

export const isObject = (value: unknown): value is object => Object(value) === value;

export function requireArguments(given: unknown[], count: number, where: string): void {
  if (given.length >= count) return;
  const found = given.length > 0 ? `only ${given.length}` : "0";
  throw new TypeError(`${where}: ${count} argument${count > 1 ? "s" : ""} required, but ${found} found.`);
}

export function toByteString(value: unknown): string {
  const text = `${value}`;
  const index = text.search(/[\u0100-\uffff]/);
  if (index < 0) return text;
  const culprit = `the character at index ${index} has a value of ${text.charCodeAt(index)}`;
  throw new TypeError(`Cannot convert argument to a ByteString because ${culprit} which is greater than 255.`);
}

export const toUSVString = (value: unknown) => `${value}`.toWellFormed();

export function toDictionary<T extends object>(value: T | null | undefined, where: string): Partial<T> {
  if (value === undefined || value === null) return {};
  if (isObject(value)) return value;
  throw new TypeError(`${where}: Expected ${value} to be one of: Null, Undefined, Object.`);
}

export function toChoice<T extends string>(value: unknown, choices: readonly T[], where: string): T {
  const choice = choices.find((name) => name === `${value}`);
  if (choice !== undefined) return choice;
  throw new TypeError(`${where}: ${value} is not an accepted type. Expected one of ${choices.join(", ")}.`);
}

export function toURL(value: unknown): InstanceType<typeof URL> {
  const text = `${value}`;
  try {
    return new URL(text);
  } catch {
    throw new TypeError(`Failed to parse URL from ${text}`, { cause: invalidURL(text) });
  }
}

export function withoutFragment(url: { href: string }): string {
  return url.href.split("#", 1)[0];
}

/** Makes a class look as an interface of the web does: tagged, with members that `for...in` finds. */
export function defineInterface(Class: { prototype: object }, tag?: string): void {
  const { prototype } = Class;
  for (const name of Object.getOwnPropertyNames(prototype)) {
    if (name !== "constructor") Object.defineProperty(prototype, name, { enumerable: true });
  }
  if (tag) Object.defineProperty(prototype, Symbol.toStringTag, { value: tag, configurable: true });
}

export function show(name: string, properties: object, options: InspectOptions): string {
  return `${name} ${inspect(properties, options)}`;
}

export function pick<T>(source: T, names: readonly (keyof T)[]): object {
  return Object.fromEntries(names.map((name) => [name, source[name]]));
}

/** The iteration of an interface that holds pairs. It sees changes that are made on the way. */
export class PairIteration<Value> {
  readonly #name: string;
  readonly #prototype: object;

  constructor(name: string) {
    this.#name = name;
    this.#prototype = Object.create(Iterator.prototype, { [Symbol.toStringTag]: { value: `${name} Iterator` } });
  }

  iterate<Item>(
    pairs: () => [string, Value][],
    select: (name: string, value: Value) => Item,
  ): IteratorObject<Item, undefined> {
    let index = 0;
    const next = () => {
      const pair = pairs()[index];
      if (!pair) return { value: undefined, done: true };
      index++;
      return { value: select(...pair), done: false };
    };
    return Object.create(this.#prototype, { next: { value: next, writable: true, configurable: true } });
  }

  forEach(owner: Iterable<[string, Value]>, callback: unknown, thisArg: unknown): void {
    if (typeof callback !== "function") {
      throw new TypeError(`Failed to execute 'forEach' on '${this.#name}': parameter 1 is not of type 'Function'.`);
    }
    for (const [name, value] of owner) callback.call(thisArg, value, name, owner);
  }
}

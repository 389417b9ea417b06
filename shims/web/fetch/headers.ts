import type { InspectOptions } from "node:util";
import { HeaderList, type Pair } from "./header-list.ts";
import {
  defineInterface,
  INSPECT,
  isObject,
  isToken,
  PairIteration,
  requireArguments,
  show,
  toByteString,
} from "./webidl.ts";

export type HeadersInit = ConstructorParameters<typeof globalThis.Headers>[0] | Headers;

const iteration = new PairIteration<string>("Headers");

function toName(given: unknown, where: string): string {
  const name = toByteString(given);
  if (!isToken(name)) throw new TypeError(`${where}: "${name}" is an invalid header name.`);
  return name;
}

function toValue(given: unknown, where: string): string {
  const value = toByteString(given).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\n\r]/.test(value)) throw new TypeError(`${where}: "${value}" is an invalid header value.`);
  return value;
}

function toPair(item: unknown): Pair {
  if (!isObject(item) || !(Symbol.iterator in item)) {
    throw new TypeError(`Headers constructor: ${String(item)} is not a name/value pair.`);
  }
  const pair = [...(item as Iterable<unknown>)];
  if (pair.length !== 2) {
    throw new TypeError(`Headers constructor: expected name/value pair to be length 2, found ${pair.length}.`);
  }
  return [toName(pair[0], "Headers.append"), toValue(pair[1], "Headers.append")];
}

export function toHeaderList(init: HeadersInit): HeaderList {
  if (init === undefined) return new HeaderList();
  if (!isObject(init)) {
    const shapes = "sequence<sequence<ByteString>>, record<ByteString, ByteString>";
    throw new TypeError(`Headers constructor: Argument 1 could not be converted to one of: ${shapes}.`);
  }
  const items = Symbol.iterator in init ? (init as Iterable<unknown>) : Object.entries(init);
  return listOf(init)?.copy() ?? new HeaderList(Array.from(items, toPair));
}

/** A view of the list: changing one changes the other. */
export let headersOver: (list: HeaderList) => Headers;
let listOf: (value: object) => HeaderList | undefined;

export class Headers implements globalThis.Headers {
  #list: HeaderList;
  declare [Symbol.iterator]: Headers["entries"];

  static {
    listOf = (value) => (#list in value ? value.#list : undefined);
    headersOver = (list) => {
      const headers = new Headers();
      headers.#list = list;
      return headers;
    };
  }

  constructor(init?: HeadersInit) {
    this.#list = toHeaderList(init);
  }

  #changeable(): HeaderList {
    if (this.#list.immutable) throw new TypeError("immutable");
    return this.#list;
  }

  append(...args: [name: string, value: string]): void {
    requireArguments(args, 2, "Headers.append");
    this.#changeable().append(toName(args[0], "Headers.append"), toValue(args[1], "Headers.append"));
  }

  delete(...args: [name: string]): void {
    requireArguments(args, 1, "Headers.delete");
    this.#changeable().delete(toName(args[0], "Headers.delete"));
  }

  get(...args: [name: string]): string | null {
    requireArguments(args, 1, "Headers.get");
    return this.#list.get(toName(args[0], "Headers.get"));
  }

  has(...args: [name: string]): boolean {
    requireArguments(args, 1, "Headers.has");
    return this.#list.has(toName(args[0], "Headers.has"));
  }

  set(...args: [name: string, value: string]): void {
    requireArguments(args, 2, "Headers.set");
    this.#changeable().set(toName(args[0], "Headers.set"), toValue(args[1], "Headers.set"));
  }

  getSetCookie(): string[] {
    return this.#list.getAll("set-cookie");
  }

  #iterate<Item>(select: (name: string, value: string) => Item) {
    return iteration.iterate(() => this.#list.sorted(), select);
  }

  keys() {
    return this.#iterate((name) => name);
  }

  values() {
    return this.#iterate((_, value) => value);
  }

  entries() {
    return this.#iterate((name, value): Pair => [name, value]);
  }

  forEach(callback: (value: string, name: string, headers: globalThis.Headers) => void, thisArg?: unknown): void {
    iteration.forEach(this, callback, thisArg);
  }

  [INSPECT](_depth: number, options: InspectOptions): string {
    return show("Headers", Object.fromEntries(this.#list.combined()), options);
  }
}

defineInterface(Headers, "Headers");
Object.defineProperty(Headers.prototype, Symbol.iterator, {
  value: Headers.prototype.entries,
  writable: true,
  configurable: true,
});

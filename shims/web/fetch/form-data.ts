import type { InspectOptions } from "node:util";
import { inspect } from "../../node/util/inspect.ts";
import { Blob, File } from "../standard.ts";
import { defineInterface, INSPECT, PairIteration, requireArguments, show, toUSVString } from "./webidl.ts";

export type FormValue = string | File;
type Entry = [name: string, value: FormValue];
type EntryArguments = [name: string, value: unknown, filename?: string];

const iteration = new PairIteration<FormValue>("FormData");

function toEntry(args: EntryArguments, where: string): Entry {
  requireArguments(args, 2, where);
  const [name, value, filename] = args;
  if (!(value instanceof Blob)) {
    if (args.length < 3) return [toUSVString(name), toUSVString(value)];
    const shown = typeof value === "string" ? `"${value}"` : inspect(value);
    throw new TypeError(`${where}: Expected value ("${shown}") to be an instance of Blob.`);
  }
  if (value instanceof File && filename === undefined) return [toUSVString(name), value];
  const lastModified = value instanceof File ? value.lastModified : undefined;
  return [toUSVString(name), new File([value], filename ?? "blob", { type: value.type, lastModified })];
}

function toName(args: [name: string], where: string): string {
  requireArguments(args, 1, where);
  return toUSVString(args[0]);
}

export class FormData implements globalThis.FormData {
  #entries: Entry[] = [];
  declare [Symbol.iterator]: FormData["entries"];
  declare readonly [Symbol.toStringTag]: string;

  constructor(form?: undefined) {
    if (form !== undefined)
      throw new TypeError("FormData constructor: Argument 1 could not be converted to: undefined.");
  }

  #named(name: string): FormValue[] {
    return this.#entries.filter(([other]) => other === name).map(([, value]) => value);
  }

  append(...args: EntryArguments): void {
    this.#entries.push(toEntry(args, "FormData.append"));
  }

  delete(...args: [name: string]): void {
    const name = toName(args, "FormData.delete");
    this.#entries = this.#entries.filter(([other]) => other !== name);
  }

  get(...args: [name: string]): FormValue | null {
    return this.#named(toName(args, "FormData.get"))[0] ?? null;
  }

  getAll(...args: [name: string]): FormValue[] {
    return this.#named(toName(args, "FormData.getAll"));
  }

  has(...args: [name: string]): boolean {
    return this.#named(toName(args, "FormData.has")).length > 0;
  }

  set(...args: EntryArguments): void {
    const entry = toEntry(args, "FormData.set");
    const first = this.#entries.findIndex(([name]) => name === entry[0]);
    this.#entries = this.#entries.filter(([name]) => name !== entry[0]);
    this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry);
  }

  #iterate<Item>(select: (name: string, value: FormValue) => Item) {
    return iteration.iterate(() => this.#entries, select);
  }

  keys() {
    return this.#iterate((name) => name);
  }

  values() {
    return this.#iterate((_, value) => value);
  }

  entries() {
    return this.#iterate((name, value): Entry => [name, value]);
  }

  forEach(callback: (value: FormValue, name: string, form: globalThis.FormData) => void, thisArg?: unknown): void {
    iteration.forEach(this, callback, thisArg);
  }

  [INSPECT](_depth: number, options: InspectOptions): string {
    const groups = Map.groupBy(this.#entries, ([name]) => name);
    const shown = Array.from(groups, ([name, entries]) => {
      return [name, entries.length > 1 ? entries.map(([, value]) => value) : entries[0][1]];
    });
    return show("FormData", Object.fromEntries(shown), options);
  }
}

defineInterface(FormData, "FormData");
Object.defineProperty(FormData.prototype, Symbol.iterator, {
  value: FormData.prototype.entries,
  writable: true,
  configurable: true,
});

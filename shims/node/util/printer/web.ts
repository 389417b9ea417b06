// Shows deno_web's objects as Node shows its own. Their state lies under enumerable symbols.

import { inspect } from "../inspect.ts";
import type { Settings } from "./settings.ts";

const DENO_INSPECT = Symbol.for("Deno.privateCustomInspect");

type WebObject = Record<PropertyKey, unknown>;
type Fields = (value: WebObject) => object;

function slot(value: unknown, name: string): unknown {
  const key = Object.getOwnPropertySymbols(value).find((symbol) => symbol.description === `[[${name}]]`);
  return key && (value as WebObject)[key];
}

const tagOf = (value: unknown) => (value as WebObject | undefined)?.[Symbol.toStringTag];
const lengthOf = (queue: unknown) => (queue as WebObject | undefined)?.size ?? (queue as unknown[] | undefined)?.length;

function pick(...keys: string[]): Fields {
  return (value) => Object.fromEntries(keys.map((key) => [key, value[key]]));
}

/** By `Symbol.toStringTag`. Other classes show the fields that they name themselves. */
const FIELDS: Record<string, Fields | undefined> = {
  URL: pick(
    "href",
    "origin",
    "protocol",
    "username",
    "password",
    "host",
    "hostname",
    "port",
    "pathname",
    "search",
    "searchParams",
    "hash",
  ),
  AbortSignal: pick("aborted"),
  File: pick("size", "type", "name", "lastModified"),
  CountQueuingStrategy: pick("highWaterMark"),
  ByteLengthQueuingStrategy: pick("highWaterMark"),
  ReadableStream: (stream) => ({
    locked: stream.locked,
    state: slot(stream, "state"),
    supportsBYOB: tagOf(slot(stream, "controller")) === "ReadableByteStreamController",
  }),
  WritableStream: (stream) => ({ locked: stream.locked, state: slot(stream, "state") }),
  TransformStream: (stream) => ({
    ...pick("readable", "writable")(stream),
    backpressure: slot(stream, "backpressure"),
  }),
  ReadableStreamDefaultReader: (reader) => ({
    stream: slot(reader, "stream"),
    readRequests: lengthOf(slot(reader, "readRequests")),
    close: reader.closed,
  }),
  WritableStreamDefaultWriter: (writer) => ({
    stream: slot(writer, "stream"),
    close: writer.closed,
    ready: writer.ready,
    desiredSize: slot(writer, "stream") ? writer.desiredSize : null,
  }),
};

const eventFields = pick("type", "defaultPrevented", "cancelable", "timeStamp");

function ownFields(value: WebObject): object {
  let fields = {};
  // The class hands what it wants shown to the `inspect` that it is given.
  const capture = (shown: object) => {
    fields = Object.fromEntries(Object.keys(shown).map((key) => [key, value[key]]));
  };
  Reflect.apply(value[DENO_INSPECT] as () => unknown, value, [capture, {}]);
  return fields;
}

function showSearchParams(params: URLSearchParams, options: Settings): string {
  const pairs = [...params].map(([name, value]) => `${inspect(name, options)} => ${inspect(value, options)}`);
  const line = pairs.join(", ");
  if (line.length > options.breakLength) return `{\n  ${pairs.join(",\n  ")} }`;
  return line === "" ? "{}" : `{ ${line} }`;
}

export function isWebObject(value: object): boolean {
  return DENO_INSPECT in value;
}

/** Has the signature of a custom inspector. */
export function showWebObject(this: WebObject, depth: number | null, options: Settings): string {
  const name = this.constructor.name;
  const tag = String(tagOf(this));
  const isEvent = "defaultPrevented" in this;
  if (depth !== null && depth < 0) {
    if (tag === "URLSearchParams") return options.stylize("[Object]", "special");
    if (isEvent) return name;
    return tag === "URL" || tag === "AbortController" ? `${name} {}` : options.stylize(`[${name}]`, "special");
  }
  if (tag === "URLSearchParams") return `${name} ${showSearchParams(this as unknown as URLSearchParams, options)}`;
  const fields = (FIELDS[tag] ?? (isEvent ? eventFields : ownFields))(this);
  const inner = options.depth === null || tag === "URL" ? options.depth : options.depth - 1;
  const body = inspect(fields, { ...options, depth: inner === null ? null : Math.max(inner, 0) });
  return tag === "TextEncoder" ? body : `${name} ${body}`;
}

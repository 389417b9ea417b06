// Decides how each kind of object looks, apart from its properties.

import { URL } from "../../../web/standard.ts";
import { type Key, promiseState, unbox } from "../introspection.ts";
import * as types from "../types.ts";
import { collectionShape, weakEntries } from "./collections.ts";
import { errorShape } from "./errors.ts";
import { type Identity, objectTitle, title } from "./identity.ts";
import type { Printer } from "./printer.ts";
import { plain } from "./settings.ts";
import { hexPreview } from "./text.ts";

export interface Shape {
  /** Stands for the whole value if there is nothing to put in brackets. */
  head?: string;
  /** The style of `head` when it stands alone. */
  style?: string;
  /** `head` is shown even past the depth limit. */
  alwaysShown?: boolean;
  open?: string;
  list?: ArrayLike<unknown>;
  items?(level: number): string[];
  /** Internal state, shown as `[byteLength]: 4`. */
  slots?: string[];
  /** The properties to list, if not the usual ones. */
  keys?: Key[];
}

const COMMENT = /\/\/.*\n|\/\*[\s\S]*?\*\//g;

/** A method that is named `class` starts in the same way, but has a parenthesis before any brace. */
function isClass(source: string): boolean {
  if (!source.startsWith("class") || !source.endsWith("}")) return false;
  return /^class[^(]*\{/.test(source) || /^class\s[^(]*\{/.test(source.replace(COMMENT, " "));
}

function functionHead(printer: Printer, fn: { name: unknown }, { className, tag }: Identity): string {
  const tagged = tag !== "" && tag !== className ? ` [${tag}]` : "";
  if (isClass(Function.prototype.toString.call(fn))) {
    const name = (Object.hasOwn(fn, "name") && fn.name) || "(anonymous)";
    const metaclass = className === null || className === "Function" ? "" : ` [${className}]`;
    const parent = className === null ? "[null prototype]" : Object.getPrototypeOf(fn).name;
    return `[class ${String(name)}${metaclass}${tagged}${parent ? ` extends ${String(parent)}` : ""}]`;
  }
  const kind = `${types.isAsyncFunction(fn) ? "Async" : ""}${types.isGeneratorFunction(fn) ? "Generator" : ""}Function`;
  const name =
    fn.name === "" ? " (anonymous)" : `: ${typeof fn.name === "string" ? fn.name : printer.value(fn.name, 0)}`;
  if (className === null) return `[${kind} (null prototype)${name}]${tagged}`;
  return `[${kind}${name}]${className === kind ? "" : ` ${className}`}${tagged}`;
}

function boxedShape(printer: Printer, box: object, { className, tag }: Identity): Shape {
  const value = unbox(box);
  const kind: string = Object(value).constructor.name;
  const origin = className === kind ? "" : ` (${className ?? "null prototype"})`;
  return {
    head: `[${kind}${origin}: ${printer.primitive(value, plain)}]${tag !== "" && tag !== className ? ` [${tag}]` : ""}`,
    style: typeof value,
    keys: printer.keysOf(box).slice(typeof value === "string" ? value.length : 0),
  };
}

function memoryContents(printer: Printer, memory: ArrayBufferLike): string {
  if ("detached" in memory && memory.detached) return printer.style("(detached)", "special");
  const bytes = hexPreview(new Uint8Array(memory), printer.settings.maxArrayLength);
  return `${printer.style("[Uint8Contents]", "special")}: <${bytes}>`;
}

function promiseEntry(printer: Printer, promise: object, level: number): string {
  const [state, result] = promiseState(promise);
  const mark = printer.style(`<${state}>`, "special");
  if (state === "pending") return mark;
  return state === "rejected" ? `${mark} ${printer.nested(result, level)}` : printer.nested(result, level);
}

function titled(identity: Identity, kind: string, text: string): string {
  const name = title(identity, kind);
  return name === kind ? text : `${name} ${text}`;
}

export function shapeOf(printer: Printer, value: object, identity: Identity, level: number): Shape {
  const isIterable = Symbol.iterator in value || identity.className === null;
  const collection = isIterable ? collectionShape(printer, value, identity) : undefined;
  if (collection !== undefined) return collection;
  const open = (kind: string) => `${title(identity, kind)} {`;

  if (typeof value === "function") return { head: functionHead(printer, value, identity), style: "special" };
  if (identity.className === "Object") {
    if (types.isArgumentsObject(value)) return { open: "[Arguments] {" };
    return { open: identity.tag === "" ? "{" : open("Object") };
  }
  if (types.isRegExp(value)) {
    const literal = RegExp.prototype.toString.call(identity.className === null ? new RegExp(value) : value);
    return { head: printer.style(titled(identity, "RegExp", literal), "regexp"), alwaysShown: true };
  }
  if (types.isDate(value)) {
    const isValid = !Number.isNaN(Date.prototype.getTime.call(value));
    return {
      head: titled(identity, "Date", isValid ? Date.prototype.toISOString.call(value) : "Invalid Date"),
      style: "date",
    };
  }
  if (types.isError(value)) return errorShape(printer, value, identity);
  if (types.isAnyArrayBuffer(value)) {
    const start = open(types.isArrayBuffer(value) ? "ArrayBuffer" : "SharedArrayBuffer");
    // Beneath a typed array, the contents have just been shown.
    if (!types.isTypedArray(printer.ancestors.at(-1)) || !printer.settings.showHidden) {
      return { open: start, items: () => [memoryContents(printer, value)], slots: ["byteLength"] };
    }
    if (printer.keysOf(value).length > 0) return { open: start, slots: ["byteLength"] };
    return { head: `${start} [byteLength]: ${printer.primitive(value.byteLength)} }` };
  }
  if (types.isDataView(value)) return { open: open("DataView"), slots: ["byteLength", "byteOffset", "buffer"] };
  if (types.isPromise(value)) return { open: open("Promise"), items: (inner) => [promiseEntry(printer, value, inner)] };
  if (types.isWeakSet(value) || types.isWeakMap(value)) {
    return {
      open: open(types.isWeakSet(value) ? "WeakSet" : "WeakMap"),
      items: (inner) => weakEntries(printer, value, inner),
    };
  }
  if (types.isModuleNamespaceObject(value)) {
    const names = Object.getOwnPropertyNames(value);
    return {
      open: open("Module"),
      keys: [],
      items: (inner) => names.map((name) => printer.binding(value, name, inner)),
    };
  }
  if (types.isBoxedPrimitive(value)) return boxedShape(printer, value, identity);
  if (value instanceof URL && !printer.isTooDeep(level)) return { head: value.href };
  return { open: `${objectTitle(identity, value)} {` };
}

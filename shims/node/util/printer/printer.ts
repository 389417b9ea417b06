// Walks a value for one call of `inspect`.

import { URLSearchParams } from "../../../web/standard.ts";
import { inspect } from "../inspect.ts";
import { enumerableKeys, type Key, proxyParts } from "../introspection.ts";
import { isError } from "../types.ts";
import { attempt, identify, isBuiltInPrototype, objectTitle, ownConstructor } from "./identity.ts";
import { arrange } from "./layout.ts";
import { CUSTOM, type Settings } from "./settings.ts";
import { type Shape, shapeOf } from "./shapes.ts";
import { counted, displayWidth, escapeForSingleQuotes, numberText, quote } from "./text.ts";
import { isWebObject, showWebObject } from "./web.ts";

/** After this much text at one indentation, nothing more is opened, lest the string grow too long. */
const TEXT_BUDGET = 2 ** 27;
const NEVER_WRAPPED_LENGTH = 16;
const PROTOTYPES_SHOWN = 3;

export const isObject = (value: unknown): value is object =>
  typeof value === "function" || (typeof value === "object" && value !== null);

const isStackOverflow = (error: unknown) =>
  error instanceof RangeError && error.message === "Maximum call stack size exceeded";

export class Printer {
  readonly settings: Settings;
  /** The objects that are open, outermost first. */
  readonly ancestors: object[] = [];
  indent = 0;
  /** The level of the entries of the object that was opened last. */
  latestLevel = 0;
  #references: Map<object, number> | undefined;
  readonly #spent: number[] = [];

  constructor(settings: Settings) {
    this.settings = settings;
  }

  style(text: string, style: string): string {
    return this.settings.stylize(text, style);
  }

  isTooDeep(level: number): boolean {
    return this.settings.depth !== null && level > this.settings.depth;
  }

  indented(text: string): string {
    return this.indent === 0 ? text : text.replaceAll("\n", `\n${" ".repeat(this.indent)}`);
  }

  keysOf(value: object): Key[] {
    const keys = this.settings.showHidden ? Reflect.ownKeys(value) : enumerableKeys(value);
    return isWebObject(value) ? keys.filter((key) => typeof key === "string") : keys;
  }

  value(value: unknown, level: number): string {
    if (!isObject(value)) return this.primitive(value);
    const parts = proxyParts(value);
    if (parts === undefined) return this.#custom(value, value, level) ?? this.#object(value, level);
    return this.settings.showProxy ? this.#proxyParts(parts, level) : this.#throughProxy(value, level);
  }

  nested(value: unknown, level: number, step = 2): string {
    this.indent += step;
    const text = this.value(value, level);
    this.indent -= step;
    return text;
  }

  primitive(value: unknown, stylize = this.settings.stylize): string {
    if (typeof value === "number" || typeof value === "bigint") {
      return stylize(numberText(value, this.settings.numericSeparator), typeof value);
    }
    if (typeof value !== "string") return stylize(String(value), value === null ? "null" : typeof value);
    const { maxStringLength, compact, breakLength } = this.settings;
    const excess = value.length - maxStringLength;
    const text = excess > 0 ? value.slice(0, maxStringLength) : value;
    const trailer = excess > 0 ? `... ${counted(excess, "more character")}` : "";
    const wraps = compact !== true && text.length > Math.max(NEVER_WRAPPED_LENGTH, breakLength - this.indent - 4);
    if (!wraps) return stylize(quote(text), "string") + trailer;
    const lines = text.split(/(?<=\n)/).map((line) => stylize(quote(line), "string"));
    return lines.join(` +\n${" ".repeat(this.indent + 2)}`) + trailer;
  }

  /** What a property holds. Its getter runs only if the options ask for that. */
  slot(receiver: object, { value, get, set }: PropertyDescriptor, level: number, step: number): string {
    if (get === undefined) return set ? this.style("[Setter]", "special") : this.nested(value, level, step);
    const label = set ? "Getter/Setter" : "Getter";
    const { getters } = this.settings;
    if (getters !== true && getters !== (set ? "set" : "get")) return this.style(`[${label}]`, "special");
    const enclosed = (text: string) => `${this.style(`[${label}:`, "special")} ${text}${this.style("]", "special")}`;
    try {
      const result = get.call(receiver);
      const text = this.nested(result, level);
      return isObject(result) ? `${this.style(`[${label}]`, "special")} ${text}` : enclosed(text);
    } catch (error) {
      return enclosed(`<Inspection threw (${this.nested(error, level)})>`);
    }
  }

  /** An export of a module, which cannot be read before its declaration has run. */
  binding(namespace: object, name: string, level: number): string {
    const descriptor = attempt(() => Object.getOwnPropertyDescriptor(namespace, name));
    if (descriptor !== undefined) return this.#property(namespace, name, descriptor, level, false);
    return `${this.#key(name)}: ${this.style("<uninitialized>", "special")}`;
  }

  #key(key: Key): string {
    if (typeof key === "symbol") return this.style(escapeForSingleQuotes(key.toString()), "symbol");
    if (key === "__proto__") return "['__proto__']";
    return /^[a-zA-Z_]\w*$/.test(key) ? this.style(key, "name") : this.style(quote(key), "string");
  }

  #property(receiver: object, key: Key, descriptor: PropertyDescriptor, level: number, inList: boolean): string {
    const { compact, breakLength, colors } = this.settings;
    const isTight = compact === true && !inList && descriptor.value !== undefined;
    const text = this.slot(receiver, descriptor, level, isTight ? 3 : 2);
    const gap = isTight && displayWidth(text, colors) > breakLength ? `\n${" ".repeat(this.indent + 3)}` : " ";
    return `${descriptor.enumerable === false ? `[${this.#key(key)}]` : this.#key(key)}:${gap}${text}`;
  }

  #proxyParts(parts: (object | null)[], level: number): string {
    if (parts[0] === null) return this.style("<Revoked Proxy>", "special");
    if (this.isTooDeep(level)) return this.style("Proxy [Array]", "special");
    const entries = parts.map((part) => this.nested(part, level + 1));
    return arrange(this, entries, { head: "", open: "Proxy [", close: "]" }, level + 1);
  }

  /** Shows the target, so that no trap runs. */
  #throughProxy(proxy: object, level: number): string {
    let target: object | null = proxy;
    let layers = 0;
    for (let parts = proxyParts(proxy); parts !== undefined; parts = target ? proxyParts(target) : undefined) {
      target = parts[0];
      if (target !== null) layers++;
    }
    const custom = target === null ? undefined : this.#custom(target, proxy, level);
    if (custom !== undefined) return custom;
    if (target !== null && this.ancestors.includes(target)) return this.#object(target, level);
    const text = target === null ? this.style("<Revoked Proxy>", "special") : this.#object(target, level);
    return this.style("Proxy(", "special").repeat(layers) + text + this.style(")", "special").repeat(layers);
  }

  #custom(value: object, receiver: object, level: number): string | undefined {
    if (!this.settings.customInspect) return undefined;
    const own: unknown = Reflect.get(value, CUSTOM);
    const isWeb = own === undefined && (isWebObject(value) ? !isError(value) : value instanceof URLSearchParams);
    const inspector = isWeb ? showWebObject : own;
    if (typeof inspector !== "function" || inspector === inspect) return undefined;
    // A class's inspector is meant for its instances, not for its prototype.
    if (ownConstructor(value)?.prototype === value) return undefined;
    const { depth } = this.settings;
    const run = () =>
      Reflect.apply(inspector, receiver, [depth === null ? null : depth - level, { ...this.settings }, inspect]);
    // An object that merely inherits from a web class makes its getters throw.
    const result: unknown = isWeb ? (attempt(run) ?? receiver) : run();
    if (result === receiver) return undefined;
    return typeof result === "string" ? this.indented(result) : this.value(result, level);
  }

  /** With `showHidden`, the accessors and data that an object gets from its classes. */
  #inherited(value: object, level: number): string[] {
    if (!this.settings.showHidden || this.isTooDeep(level)) return [];
    const entries: string[] = [];
    const shadowed = new Set<Key>(["constructor"]);
    let prototype: object | null = Object.getPrototypeOf(value);
    this.ancestors.push(value);
    for (let count = 0; count < PROTOTYPES_SHOWN && prototype !== null && !isBuiltInPrototype(prototype); count++) {
      for (const key of Reflect.ownKeys(prototype)) {
        const descriptor = Object.getOwnPropertyDescriptor(prototype, key) ?? {};
        if (!shadowed.has(key) && !Object.hasOwn(value, key) && typeof descriptor.value !== "function") {
          const entry = this.#property(value, key, descriptor, level, false);
          entries.push(this.settings.colors ? `\x1b[2m${entry}\x1b[22m` : entry);
        }
        shadowed.add(key);
      }
      prototype = Object.getPrototypeOf(prototype);
    }
    this.ancestors.pop();
    return entries;
  }

  #entries(value: object, shape: Shape, keys: Key[], inherited: string[], level: number): string[] {
    const items = shape.items?.(level) ?? [];
    for (const name of shape.slots ?? []) {
      // The getters of a view throw once its buffer is detached.
      const state = attempt(() => Reflect.get(value, name)) ?? Reflect.get(value, "buffer")?.[name];
      items.push(`${this.style(`[${name}]`, "string")}: ${this.nested(state, level)}`);
    }
    const properties: string[] = [];
    for (const key of keys) {
      const descriptor = Object.getOwnPropertyDescriptor(value, key) ?? {};
      properties.push(this.#property(value, key, descriptor, level, shape.list !== undefined));
    }
    const { sorted } = this.settings;
    if (!sorted) return items.length === 0 && inherited.length === 0 ? properties : items.concat(properties, inherited);
    const order = sorted === true ? undefined : sorted;
    return shape.list
      ? items.concat(properties.sort(order), inherited)
      : items.concat(properties, inherited).sort(order);
  }

  #object(value: object, level: number): string {
    if (this.ancestors.includes(value)) {
      this.#references ??= new Map();
      if (!this.#references.has(value)) this.#references.set(value, this.#references.size + 1);
      return this.style(`[Circular *${this.#references.get(value)}]`, "special");
    }
    const identity = identify(this, value, level);
    const inherited = this.#inherited(value, level);
    const shape = shapeOf(this, value, identity, level);
    const keys = shape.keys ?? this.keysOf(value);
    const frame = { head: shape.head ?? "", open: shape.open ?? "{", close: shape.list ? "]" : "}", list: shape.list };

    if (keys.length === 0 && inherited.length === 0 && !shape.items && !shape.slots) {
      if (shape.head === undefined) return frame.open + frame.close;
      return shape.style ? this.style(shape.head, shape.style) : shape.head;
    }
    if (this.isTooDeep(level)) {
      if (shape.alwaysShown) return frame.head;
      const name = objectTitle(identity, value);
      return this.style(identity.className === null ? name : `[${name}]`, "special");
    }

    const { indent } = this;
    const ancestorCount = this.ancestors.push(value) - 1;
    this.latestLevel = level + 1;
    let entries: string[];
    try {
      entries = this.#entries(value, shape, keys, inherited, level + 1);
    } catch (error) {
      if (!isStackOverflow(error)) throw error;
      const reason = "Inspection interrupted prematurely. Maximum call stack size exceeded.";
      return this.style(`[${objectTitle(identity, value)}: ${reason}]`, "special");
    } finally {
      this.ancestors.length = ancestorCount;
      this.indent = indent;
    }

    const reference = this.#references?.get(value);
    if (reference !== undefined) {
      const mark = this.style(`<ref *${reference}>`, "special");
      if (this.settings.compact === true) frame.open = `${mark} ${frame.open}`;
      else frame.head = frame.head ? `${mark} ${frame.head}` : mark;
    }
    const text = arrange(this, entries, frame, level + 1);
    this.#spent[indent] = (this.#spent[indent] ?? 0) + text.length;
    if (this.#spent[indent] > TEXT_BUDGET) this.settings.depth = -1;
    return text;
  }
}

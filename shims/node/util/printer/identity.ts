// What an object is called: its class and its `Symbol.toStringTag`.

import { inspect } from "../inspect.ts";
import { internalClassName, isEnumerable } from "../introspection.ts";
import type { Printer } from "./printer.ts";

export interface Identity {
  /** `null` for an object without a prototype. */
  className: string | null;
  tag: string;
}

/** The language's own classes. Node's and the web's do not count as built in. */
const BUILT_IN =
  /^(?:Object|Function|(?:Big|Shared)?(?:(?:Int|Uint|Float)\d+(?:Clamped)?)?Array(?:Buffer)?|Number|Boolean|String|Symbol|Date|Promise|RegExp|(?:Aggregate|Eval|Range|Reference|Syntax|Type|URI)?Error|DataView|(?:Weak)?(?:Map|Set)|BigInt|Proxy|FinalizationRegistry|WeakRef|Iterator)$/;

type Class = abstract new (...args: never[]) => unknown;

export function ownConstructor(prototype: object): Class | undefined {
  const value = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  return typeof value === "function" ? value : undefined;
}

export function isBuiltInPrototype(prototype: object): boolean {
  return BUILT_IN.test(String(ownConstructor(prototype)?.name));
}

/** Gives `undefined` where a getter or a proxy throws: printing must not fail on the value. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function classNameOf(printer: Printer, value: object, level: number): string | null {
  for (let holder: object | null = value; holder !== null; holder = Object.getPrototypeOf(holder)) {
    if (holder === Object.prototype && holder !== value) return "Object";
    const Class = ownConstructor(holder);
    if (Class !== undefined && Class.name !== "" && attempt(() => value instanceof Class)) return String(Class.name);
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null) return null;
  const parent = printer.isTooDeep(level)
    ? "Complex prototype"
    : (classNameOf(printer, prototype, level + 1) ??
      inspect(prototype, { ...printer.settings, customInspect: false, depth: -1 }));
  return `${internalClassName(value)} <${parent}>`;
}

export function identify(printer: Printer, value: object, level: number): Identity {
  const className = classNameOf(printer, value, level);
  const tag = attempt(() => Reflect.get(value, Symbol.toStringTag));
  // A tag that will be listed among the properties is not shown twice.
  const isListed = printer.settings.showHidden ? Object.hasOwn : isEnumerable;
  return { className, tag: typeof tag === "string" && !isListed(value, Symbol.toStringTag) ? tag : "" };
}

/** For instance `Map(2)`, `Foo [bar]` or `[Array(0): null prototype]`. */
export function title({ className, tag }: Identity, kind: string, size = ""): string {
  if (className === null) return `[${kind}${size}: null prototype]${tag && tag !== kind ? ` [${tag}]` : ""}`;
  if (tag === "") return className + size;
  // A qualified tag, such as `Intl.Locale`, stands in for the class's bare name.
  return tag.replace(/^.+\./s, "") === className ? tag + size : `${className}${size} [${tag}]`;
}

export function objectTitle(identity: Identity, value: object): string {
  const kind = identity.className === null ? internalClassName(value) : "";
  return title(identity, kind === identity.tag ? "Object" : kind);
}

// util.format

import type { InspectOptions } from "node:util";
import { invalidArgType } from "../../internal/errors.ts";
import { inspect } from "./inspect.ts";
import { proxyParts } from "./introspection.ts";
import { isBuiltInPrototype } from "./printer/identity.ts";
import { defaultOptions } from "./printer/settings.ts";
import { numberText } from "./printer/text.ts";

/** Whether the object or a class of the user's says how it turns into a string. */
function convertsItself(value: object): boolean {
  const parts = proxyParts(value);
  if (parts !== undefined) return parts[0] !== null && convertsItself(parts[0]);
  const methods = ["toString", Symbol.toPrimitive].filter((key) => typeof Reflect.get(value, key) === "function");
  for (let holder = value; holder !== null; holder = Object.getPrototypeOf(holder)) {
    if (methods.some((key) => Object.hasOwn(holder, key))) return holder === value || !isBuiltInPrototype(holder);
  }
  return false;
}

function json(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    if (error instanceof TypeError && error.message.startsWith("Converting circular structure")) return "[Circular]";
    throw error;
  }
}

function convert(specifier: string, value: unknown, options?: InspectOptions): string {
  const number = (it: number | bigint) => numberText(it, options?.numericSeparator ?? defaultOptions.numericSeparator);
  switch (specifier) {
    case "%s":
      if (typeof value === "number" || typeof value === "bigint") return number(value);
      if (typeof value !== "object" || value === null || convertsItself(value)) return String(value);
      return inspect(value, { ...options, compact: 3, colors: false, depth: 0 });
    case "%d":
    case "%i":
    case "%f":
      if (typeof value === "symbol") return "NaN";
      if (specifier === "%f") return number(Number.parseFloat(value as string));
      if (typeof value === "bigint") return number(value);
      // biome-ignore lint/correctness/useParseIntRadix: `%i` reads "0x10" as 16
      return number(specifier === "%d" ? Number(value) : Number.parseInt(value as string));
    case "%j":
      return json(value);
    case "%o":
      return inspect(value, { ...options, showHidden: true, showProxy: true, depth: 4 });
    case "%O":
      return inspect(value, options);
    default:
      // `%c` takes CSS, which a terminal has no use for.
      return "";
  }
}

export function formatList(args: unknown[], options?: InspectOptions): string {
  const template = args[0];
  if (args.length === 0) return "";
  let text = typeof template === "string" ? template : inspect(template, options);
  let next = 1;
  if (typeof template === "string" && args.length > 1 && template.includes("%")) {
    text = template.replace(/%[sdifjoOc%]/g, (specifier) => {
      if (specifier === "%%") return "%";
      return next < args.length ? convert(specifier, args[next++], options) : specifier;
    });
  }
  for (; next < args.length; next++) {
    const value = args[next];
    text += ` ${typeof value === "string" ? value : inspect(value, options)}`;
  }
  return text;
}

export function format(...args: unknown[]): string {
  return formatList(args);
}

export function formatWithOptions(options: InspectOptions, ...args: unknown[]): string {
  if (typeof options !== "object" || options === null) throw invalidArgType("inspectOptions", "Object", options);
  return formatList(args, options);
}

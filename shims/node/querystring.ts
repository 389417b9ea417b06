import type { ParsedUrlQuery, ParseOptions, StringifyOptions } from "node:querystring";
import { nodeError } from "../internal/errors.ts";
import { Buffer } from "./buffer/index.ts";

type Codec = (text: string) => string;

function escapeComponent(value: unknown): string {
  const text = `${value}`;
  if (text.isWellFormed()) return encodeURIComponent(text);
  // Node pairs a surrogate with whatever follows it, and fails only if nothing does.
  const paired = text.replace(/([\ud800-\udfff])([\s\S]?)/g, (_, high: string, low: string) => {
    if (low === "") throw nodeError(URIError, "ERR_INVALID_URI", "URI malformed");
    return String.fromCodePoint(0x10000 + (((high.charCodeAt(0) & 0x3ff) << 10) | (low.charCodeAt(0) & 0x3ff)));
  });
  return encodeURIComponent(paired);
}

/** Decodes the well-formed escapes and leaves the others as they are. */
function unescapeBuffer(text: string, decodeSpaces = false): Buffer {
  const spaced = decodeSpaces ? text.replaceAll("+", " ") : text;
  const bytes = spaced.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(bytes, "latin1");
}

function unescapeComponent(text: string, decodeSpaces?: boolean): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return querystring.unescapeBuffer(text, decodeSpaces).toString();
  }
}

function primitiveText(value: unknown): string {
  const printable = ["string", "bigint", "boolean"].includes(typeof value) || Number.isFinite(value);
  return printable ? String(value) : "";
}

function stringify(object?: unknown, sep?: string | null, eq?: string | null, options?: StringifyOptions): string {
  if (object === null || typeof object !== "object") return "";
  const custom = options?.encodeURIComponent;
  const encode: Codec = typeof custom === "function" ? custom : querystring.escape;
  const fields = Object.entries(object).flatMap(([key, value]) => {
    const prefix = `${encode(key)}${eq || "="}`;
    return Array.from(Array.isArray(value) ? value : [value], (item) => prefix + encode(primitiveText(item)));
  });
  return fields.join(sep || "&");
}

function componentDecoder(options?: ParseOptions): Codec {
  const custom = options?.decodeURIComponent;
  const decode: Codec = typeof custom === "function" ? custom : querystring.unescape;
  if (decode === unescapeComponent) {
    return (text) => {
      const spaced = text.replaceAll("+", " ");
      return /%[0-9a-f]{2}/i.test(spaced) ? decode(spaced) : spaced;
    };
  }
  return (text) => {
    const escaped = text.replaceAll("+", "%20");
    try {
      return escaped && decode(escaped);
    } catch {
      return unescapeComponent(escaped, true);
    }
  };
}

function parse(query?: unknown, sep?: string | null, eq?: string | null, options?: ParseOptions): ParsedUrlQuery {
  const parsed: ParsedUrlQuery = Object.create(null);
  if (typeof query !== "string") return parsed;
  const separator = String(sep || "&");
  const equals = String(eq || "=");
  const maxKeys = typeof options?.maxKeys === "number" ? options.maxKeys : 1000;
  const decode = componentDecoder(options);
  const fields = separator === "" ? [query] : query.split(separator);
  for (const field of maxKeys > 0 ? fields.slice(0, maxKeys) : fields) {
    if (field === "") continue;
    const at = field.indexOf(equals);
    const key = decode(at < 0 ? field : field.slice(0, at));
    const value = at < 0 ? "" : decode(field.slice(at + equals.length));
    const earlier = parsed[key];
    if (Array.isArray(earlier)) earlier.push(value);
    else parsed[key] = earlier === undefined ? value : [earlier, value];
  }
  return parsed;
}

// `escape` and `unescape` are looked up on each use, because replacing them is documented.
const querystring = {
  unescapeBuffer,
  unescape: unescapeComponent,
  escape: escapeComponent,
  stringify,
  encode: stringify,
  parse,
  decode: parse,
};

export default querystring satisfies typeof import("node:querystring");

// Text to bytes and back, for each of Node's encodings.

import { bindOps } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";

const ops = bindOps<{
  op_bytes_to_text(bytes: Uint8Array, start: number, end: number, encoding: number): string | null;
  op_text_into_bytes(text: string, bytes: Uint8Array, start: number, end: number, encoding: number): number;
  op_utf8_length(text: string): number;
}>();

export const MAX_STRING_LENGTH = 0x1fffffe8;

/** The numbers mirror the constants in `ops/encoding.rs`. */
const Encoding = { utf8: 0, utf16le: 1, latin1: 2, ascii: 3, base64: 4, base64url: 5, hex: 6 } as const;
export type Encoding = keyof typeof Encoding;

const SPELLINGS = new Map<unknown, Encoding>([
  ...(Object.keys(Encoding) as Encoding[]).map((name) => [name, name] as const),
  ["utf-8", "utf8"],
  ["utf-16le", "utf16le"],
  ["ucs2", "utf16le"],
  ["ucs-2", "utf16le"],
  ["binary", "latin1"],
]);

/** Below this many characters, a loop over ASCII text is quicker than a call into Rust. */
const SHORT_TEXT = 24;

export function findEncoding(name: unknown): Encoding | undefined {
  return SPELLINGS.get(name) ?? SPELLINGS.get(`${name}`.toLowerCase());
}

/** The canonical name of an encoding; a missing one means UTF-8. */
export function normalizeEncoding(name: unknown): Encoding | undefined {
  if (name === undefined || name === null || name === "") return "utf8";
  return typeof name === "string" ? findEncoding(name) : undefined;
}

export function unknownEncoding(name: unknown): Error {
  const { format } = require("../util/format.ts") as typeof import("../util/format.ts");
  return nodeError(TypeError, "ERR_UNKNOWN_ENCODING", format("Unknown encoding: %s", name));
}

export function requireEncoding(name: unknown): Encoding {
  const encoding = findEncoding(name);
  if (encoding === undefined) throw unknownEncoding(String(name));
  return encoding;
}

export function decode(bytes: Uint8Array, encoding: Encoding, start = 0, end = bytes.length): string {
  const text = ops.op_bytes_to_text(bytes, start, end, Encoding[encoding]);
  if (text !== null) return text;
  const limit = `0x${MAX_STRING_LENGTH.toString(16)}`;
  throw nodeError(Error, "ERR_STRING_TOO_LONG", `Cannot create a string longer than ${limit} characters`);
}

/** Writes as many whole characters as fit between `start` and `end`; returns the byte count. */
export function encodeInto(text: string, encoding: Encoding, bytes: Uint8Array, start: number, end: number): number {
  if (encoding === "utf8" && text.length <= end - start && isShortAscii(text)) {
    for (let index = 0; index < text.length; index++) bytes[start + index] = text.charCodeAt(index);
    return text.length;
  }
  return ops.op_text_into_bytes(text, bytes, start, end, Encoding[encoding]);
}

/** Exact, except for base64 and hex text with stray characters, where it is an upper bound. */
export function encodedLength(text: string, encoding: Encoding): number {
  switch (encoding) {
    case "utf8":
      return isShortAscii(text) ? text.length : ops.op_utf8_length(text);
    case "utf16le":
      return text.length * 2;
    case "hex":
      return text.length >>> 1;
    case "base64":
    case "base64url":
      return ((text.length - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0)) * 3) >>> 2;
    default:
      return text.length;
  }
}

function isShortAscii(text: string): boolean {
  if (text.length >= SHORT_TEXT) return false;
  for (let index = 0; index < text.length; index++) {
    if (text.charCodeAt(index) > 0x7f) return false;
  }
  return true;
}

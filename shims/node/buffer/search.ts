// Buffer's `indexOf`, `lastIndexOf` and `includes`.

import { bindOps } from "../../internal/core.ts";
import { invalidArgType } from "../../internal/errors.ts";
import { isUint8Array } from "../util/types.ts";
import { BYTE_TYPES, encode, viewBytes } from "./bytes.ts";
import { findEncoding, requireEncoding } from "./encodings.ts";

const ops = bindOps<{
  op_bytes_find(bytes: Uint8Array, needle: Uint8Array, start: number, end: number, last: boolean): number;
  op_bytes_find_byte(bytes: Uint8Array, byte: number, start: number, end: number, last: boolean): number;
}>();

type Position = number | string | undefined;

const wholeUnits = (bytes: Uint8Array) => bytes.subarray(0, bytes.length - (bytes.length % 2));

function search(view: unknown, value: unknown, from: Position, to: Position, name: unknown, last: boolean): number {
  if (!ArrayBuffer.isView(view)) throw invalidArgType("buffer", ["Buffer", "TypedArray", "DataView"], view);
  const encoding = typeof from === "string" ? from : typeof to === "string" ? to : name;
  // UTF-16 is searched by whole code units.
  const wide = encoding !== undefined && typeof value !== "number" && findEncoding(encoding) === "utf16le";
  const bytes = wide ? wholeUnits(viewBytes(view)) : viewBytes(view);
  const limit = typeof to === "number" ? Math.max(0, Math.min(Math.trunc(to) || 0, bytes.length)) : bytes.length;
  let offset = typeof from === "string" ? Number.NaN : Math.trunc(from as number);
  if (Number.isNaN(offset)) offset = last ? bytes.length : 0;
  if (offset < 0) offset += bytes.length;

  if (typeof value === "number") {
    const end = last ? Math.min(offset + 1, limit) : limit;
    return ops.op_bytes_find_byte(bytes, value & 0xff, last ? 0 : offset, end, last);
  }

  let needle = toNeedle(value, encoding);
  if (needle.length === 0) return Math.max(0, Math.min(offset, limit));

  if (wide) {
    if (needle.length < 2 || (!last && offset + needle.length > bytes.length)) return -1;
    needle = wholeUnits(needle);
    if (offset > 0 && offset % 2 === 1) offset--;
  }
  if (last && offset < 0) return -1;
  let start = last ? 0 : offset;
  let end = last ? Math.min(offset + needle.length, limit) : limit;
  for (;;) {
    const index = ops.op_bytes_find(bytes, needle, start, end, last);
    if (!wide || index % 2 !== 1) return index;
    if (last) end = index + needle.length - 1;
    else start = index + 1;
  }
}

function toNeedle(value: unknown, encoding: unknown): Uint8Array {
  if (typeof value === "string") return encode(value, encoding === undefined ? "utf8" : requireEncoding(encoding));
  if (isUint8Array(value)) return value;
  throw invalidArgType("value", ["number", "string", ...BYTE_TYPES], value);
}

function indexOf(this: unknown, value: unknown, offset?: Position, end?: Position, encoding?: unknown): number {
  return search(this, value, offset, end, encoding, false);
}

function lastIndexOf(this: unknown, value: unknown, offset?: Position, end?: Position, encoding?: unknown): number {
  return search(this, value, offset, end, encoding, true);
}

function includes(this: unknown, value: unknown, offset?: Position, end?: Position, encoding?: unknown): boolean {
  return search(this, value, offset, end, encoding, false) !== -1;
}

export const searchMethods = { indexOf, lastIndexOf, includes };

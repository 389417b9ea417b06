// The methods of Buffer that read or write text.

import { nodeError } from "../../internal/errors.ts";
import { validateInteger } from "../../internal/validate.ts";
import { outOfBounds, viewBytes } from "./bytes.ts";
import { decode, type Encoding, encodeInto, requireEncoding } from "./encodings.ts";

function toText(this: Uint8Array, encoding?: unknown, start = 0, end = this.length): string {
  const from = Math.max(Math.trunc(start) || 0, 0);
  const to = Math.min(Math.trunc(end) || 0, this.length);
  if (to <= from) return "";
  return decode(this, encoding === undefined ? "utf8" : requireEncoding(encoding), from, to);
}

function writeText(bytes: Uint8Array, text: unknown, encoding: Encoding, offset: number, length: number): number {
  if (typeof text !== "string") throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", "argument must be a string");
  return encodeInto(text, encoding, bytes, offset, Math.min(offset + length, bytes.length));
}

function write(
  this: Uint8Array,
  text: string,
  offset?: number | string,
  length?: number | string,
  name?: string,
): number {
  if (offset === undefined) return writeText(this, text, "utf8", 0, this.length);
  if (typeof offset === "string" && length === undefined) return write.call(this, text, 0, undefined, offset);
  validateInteger(offset, "offset", 0, this.length);
  if (typeof length === "string") return write.call(this, text, offset, undefined, length);
  if (length !== undefined) validateInteger(length, "length", 0, this.length);
  return writeText(this, text, name ? requireEncoding(name) : "utf8", offset, length ?? this.length);
}

export const textMethods: Record<string, unknown> = { toString: toText, toLocaleString: toText, write };

const indexOutOfRange = () => nodeError(RangeError, "ERR_OUT_OF_RANGE", "Index out of range");

// `utf8Slice`, `hexWrite` and their kin are undocumented, but packages call them for speed.
for (const name of ["ascii", "base64", "base64url", "latin1", "hex", "ucs2", "utf8"]) {
  const encoding = requireEncoding(name);
  const clampsLength = !["ascii", "latin1", "utf8"].includes(name);
  Object.assign(textMethods, {
    [`${name}Slice`](this: Uint8Array, start = 0, end = this.byteLength): string {
      if (!ArrayBuffer.isView(this)) throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", "argument must be a buffer");
      if (start < 0 || end < 0) throw indexOutOfRange();
      if (start >= this.byteLength || start >= end) return "";
      if (end > this.byteLength) throw indexOutOfRange();
      return decode(viewBytes(this), encoding, +start, +end);
    },
    [`${name}Write`](this: Uint8Array, text: string, offset = 0, length = this.length - offset): number {
      if (offset < 0 || offset > this.length) throw outOfBounds("offset");
      if (length < 0 || (!clampsLength && length > this.length - offset)) throw outOfBounds("length");
      return writeText(this, text, encoding, Math.trunc(offset) || 0, Math.trunc(length) || 0);
    },
  });
}

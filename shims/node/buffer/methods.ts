// The methods of Buffer that work on bytes as they are.

import { bindOps } from "../../internal/core.ts";
import { invalidArgType, invalidArgValue, nodeError, outOfRange } from "../../internal/errors.ts";
import { validateInteger, validateString } from "../../internal/validate.ts";
import { isUint8Array } from "../util/types.ts";
import { BYTE_TYPES, Bytes, compareBytes, encode, MAX_LENGTH, outOfBounds, viewBytes } from "./bytes.ts";
import { normalizeEncoding, unknownEncoding } from "./encodings.ts";

const ops = bindOps<{ op_bytes_swap(bytes: Uint8Array, width: number): void }>();
const fillWithByte = Uint8Array.prototype.fill;

/** Up to this many bytes, a loop is quicker than making the view that `set` needs. */
const SHORT_COPY = 48;

export function validateBytes(value: unknown, name: string): asserts value is Uint8Array {
  if (!isUint8Array(value)) throw invalidArgType(name, BYTE_TYPES, value);
}

function position(value: unknown, name: string, fallback: number, max = MAX_LENGTH): number {
  if (value === undefined) return fallback;
  validateInteger(value, name, 0, max);
  return value as number;
}

/** `copy` coerces its positions, where the other methods validate them. */
function loosePosition(value: number, name: string, max = Number.POSITIVE_INFINITY): number {
  const floor = Math.floor(value);
  const index = Number.isFinite(floor) ? floor : 0;
  if (index >= 0 && index <= max) return index;
  throw outOfRange(name, Number.isFinite(max) ? `>= 0 && <= ${max}` : ">= 0", index);
}

function relativeIndex(value: number, length: number): number {
  const index = Math.trunc(value) || 0;
  return index < 0 ? Math.max(index + length, 0) : Math.min(index, length);
}

function swap(bytes: Uint8Array, width: number): Uint8Array {
  if (bytes.length % width !== 0) {
    throw nodeError(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${width * 8}-bits`);
  }
  ops.op_bytes_swap(bytes, width);
  return bytes;
}

function fillPattern(value: unknown, name: unknown): Uint8Array | number {
  if (typeof value !== "string") return ArrayBuffer.isView(value) ? viewBytes(value) : Number(value);
  const encoding = normalizeEncoding(name);
  if (encoding !== undefined) return value === "" ? 0 : encode(value, encoding);
  validateString(name, "encoding");
  throw unknownEncoding(name);
}

export function fill(
  this: Uint8Array,
  value: unknown,
  offset?: unknown,
  end?: unknown,
  encoding?: unknown,
): Uint8Array {
  if (typeof value === "string") {
    if (typeof offset === "string") return fill.call(this, value, 0, undefined, offset);
    if (typeof end === "string") return fill.call(this, value, offset ?? 0, undefined, end);
  }
  const pattern = fillPattern(value, offset === undefined ? undefined : encoding);
  const from = position(offset, "offset", 0);
  const to = offset === undefined ? this.length : position(end, "end", this.length, this.length);
  if (from >= to) return this;
  if (to > this.byteLength) throw outOfBounds();
  if (typeof pattern === "number") return fillWithByte.call(this, pattern, from, to);
  if (pattern.length === 0) throw invalidArgValue("value", value);
  if (pattern.length === 1) return fillWithByte.call(this, pattern[0] as number, from, to);
  this.set(pattern.subarray(0, to - from), from);
  for (let filled = pattern.length; from + filled < to; filled *= 2) {
    this.copyWithin(from + filled, from, Math.min(from + filled, to - filled));
  }
  return this;
}

export const byteMethods = {
  fill,

  copy(this: Uint8Array, target: unknown, targetStart = 0, sourceStart = 0, sourceEnd?: number): number {
    if (!ArrayBuffer.isView(this)) throw invalidArgType("source", BYTE_TYPES, this);
    if (!ArrayBuffer.isView(target)) throw invalidArgType("target", BYTE_TYPES, target);
    const source = viewBytes(this);
    const destination = viewBytes(target);
    const at = loosePosition(targetStart, "targetStart");
    const start = loosePosition(sourceStart, "sourceStart", source.length);
    const end = sourceEnd === undefined ? source.length : loosePosition(sourceEnd, "sourceEnd");
    const count = Math.min(Math.min(end, source.length) - start, destination.length - at);
    if (count <= 0) return 0;
    if (count === source.length) {
      destination.set(source, at);
    } else if (count <= SHORT_COPY && source.buffer !== destination.buffer) {
      for (let index = 0; index < count; index++) destination[at + index] = source[start + index] as number;
    } else {
      destination.set(new Uint8Array(source.buffer, source.byteOffset + start, count), at);
    }
    return count;
  },

  equals(this: Uint8Array, other: unknown): boolean {
    validateBytes(other, "otherBuffer");
    return this.length === other.length && compareBytes(this, other) === 0;
  },

  compare(
    this: Uint8Array,
    target: unknown,
    targetStart?: number,
    targetEnd?: number,
    sourceStart?: number,
    sourceEnd?: number,
  ): number {
    validateBytes(target, "target");
    if (targetStart === undefined && targetEnd === undefined && sourceStart === undefined && sourceEnd === undefined) {
      return compareBytes(this, target);
    }
    const right = target.subarray(
      position(targetStart, "targetStart", 0),
      position(targetEnd, "targetEnd", target.length, target.length),
    );
    const left = this.subarray(
      position(sourceStart, "sourceStart", 0),
      position(sourceEnd, "sourceEnd", this.length, this.length),
    );
    return compareBytes(left, right);
  },

  subarray(this: Uint8Array, start = 0, end = this.length): Buffer {
    const from = relativeIndex(start, this.length);
    return new Bytes(this.buffer, this.byteOffset + from, Math.max(relativeIndex(end, this.length) - from, 0));
  },

  slice(this: Uint8Array, start?: number, end?: number): Uint8Array {
    return this.subarray(start, end);
  },

  swap16(this: Uint8Array): Uint8Array {
    return swap(this, 2);
  },

  swap32(this: Uint8Array): Uint8Array {
    return swap(this, 4);
  },

  swap64(this: Uint8Array): Uint8Array {
    return swap(this, 8);
  },

  toJSON(this: Uint8Array): { type: "Buffer"; data: number[] } {
    const data = new Array<number>(this.length);
    for (let index = 0; index < data.length; index++) data[index] = this[index] as number;
    return { type: "Buffer", data };
  },
};

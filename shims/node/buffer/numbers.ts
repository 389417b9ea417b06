// Buffer's `readInt32LE`, `writeDoubleBE` and the like.

import { invalidArgType, outOfRange } from "../../internal/errors.ts";
import { outOfBounds } from "./bytes.ts";

type Order = "LE" | "BE";

/** Floats and 64-bit integers pass through here: a DataView for each call would cost more. */
const scratch = new DataView(new ArrayBuffer(8));

function badIndex(name: string, value: unknown, min: number, max: number): Error {
  if (typeof value !== "number") return invalidArgType(name, "number", value);
  if (Math.floor(value) !== value) return outOfRange(name, "an integer", value);
  return max < 0 ? outOfBounds() : outOfRange(name, `>= ${min} and <= ${max}`, value);
}

function checkOffset(bytes: Uint8Array, offset: number, width: number): void {
  if (typeof offset !== "number" || bytes[offset] === undefined || bytes[offset + width - 1] === undefined) {
    throw badIndex("offset", offset, 0, bytes.length - width);
  }
}

function checkWidth(width: number): void {
  if (!Number.isInteger(width) || width < 1 || width > 6) throw badIndex("byteLength", width, 1, 6);
}

function valueOutOfRange(value: number | bigint, width: number, signed: boolean): Error {
  const bits = width * 8 - (signed ? 1 : 0);
  if (width <= 4) return outOfRange("value", `>= ${signed ? -(2 ** bits) : 0} and <= ${2 ** bits - 1}`, value);
  const n = width === 8 ? "n" : "";
  const power = `2${n} ** ${bits}${n}`;
  return outOfRange("value", `>= ${signed ? `-(${power})` : `0${n}`} and < ${power}`, value);
}

/** Reads one to four bytes as the low bits of a signed 32-bit integer. */
function load(bytes: Uint8Array, offset: number, width: number, little: boolean): number {
  const step = little ? 1 : -1;
  const low = little ? offset : offset + width - 1;
  let bits = bytes[low] as number;
  if (width > 1) bits |= (bytes[low + step] as number) << 8;
  if (width > 2) bits |= (bytes[low + 2 * step] as number) << 16;
  if (width > 3) bits |= (bytes[low + 3 * step] as number) << 24;
  return bits;
}

function store(bytes: Uint8Array, offset: number, width: number, little: boolean, bits: number): void {
  const step = little ? 1 : -1;
  const low = little ? offset : offset + width - 1;
  bytes[low] = bits;
  if (width > 1) bytes[low + step] = bits >> 8;
  if (width > 2) bytes[low + 2 * step] = bits >> 16;
  if (width > 3) bytes[low + 3 * step] = bits >> 24;
}

function narrowInteger(width: number, signed: boolean, little: boolean) {
  const unused = 32 - width * 8;
  const min = signed ? -(2 ** (width * 8 - 1)) : 0;
  const max = min + 2 ** (width * 8) - 1;
  return {
    read(this: Uint8Array, offset = 0): number {
      checkOffset(this, offset, width);
      const bits = load(this, offset, width, little);
      return signed ? (bits << unused) >> unused : bits >>> 0;
    },
    write(this: Uint8Array, input: number, offset = 0): number {
      const value = +input;
      if (value < min || value > max) throw valueOutOfRange(value, width, signed);
      checkOffset(this, offset, width);
      store(this, offset, width, little, value);
      return offset + width;
    },
  };
}

function anyInteger(signed: boolean, little: boolean) {
  return {
    read(this: Uint8Array, offset: number, width: number): number {
      if (offset === undefined) throw invalidArgType("offset", "number", offset);
      checkWidth(width);
      checkOffset(this, offset, width);
      let value = 0;
      for (let index = 0; index < width; index++) {
        value = value * 256 + (this[offset + (little ? width - 1 - index : index)] as number);
      }
      return signed && value >= 2 ** (width * 8 - 1) ? value - 2 ** (width * 8) : value;
    },
    write(this: Uint8Array, input: number, offset: number, width: number): number {
      checkWidth(width);
      const value = +input;
      const min = signed ? -(2 ** (width * 8 - 1)) : 0;
      if (value < min || value > min + 2 ** (width * 8) - 1) throw valueOutOfRange(value, width, signed);
      checkOffset(this, offset, width);
      for (let index = 0, rest = Math.trunc(value); index < width; index++, rest = Math.floor(rest / 256)) {
        this[offset + (little ? index : width - 1 - index)] = rest;
      }
      return offset + width;
    },
  };
}

/** `get` and `set` move a big-endian value out of and into `scratch`. */
function viaScratch<T>(width: 4 | 8, little: boolean, get: () => T, set: (value: T) => void) {
  const high = little ? width - 4 : 0;
  return {
    read(this: Uint8Array, offset = 0): T {
      checkOffset(this, offset, width);
      scratch.setInt32(0, load(this, offset + high, 4, little));
      if (width === 8) scratch.setInt32(4, load(this, offset + 4 - high, 4, little));
      return get();
    },
    write(this: Uint8Array, value: T, offset = 0): number {
      set(value);
      checkOffset(this, offset, width);
      store(this, offset + high, 4, little, scratch.getInt32(0));
      if (width === 8) store(this, offset + 4 - high, 4, little, scratch.getInt32(4));
      return offset + width;
    },
  };
}

function bigInteger(signed: boolean, little: boolean) {
  const min = signed ? -(2n ** 63n) : 0n;
  const max = min + 2n ** 64n - 1n;
  const get = () => (signed ? scratch.getBigInt64(0) : scratch.getBigUint64(0));
  return viaScratch(8, little, get, (value) => {
    if (value < min || value > max) throw valueOutOfRange(value, 8, signed);
    if (typeof value !== "bigint") throw invalidArgType("value", "bigint", value);
    scratch.setBigUint64(0, value);
  });
}

export const numberMethods: Record<string, unknown> = {};

function define(type: string, order: Order | "", methods: { read: unknown; write: unknown }): void {
  for (const verb of ["read", "write"] as const) {
    const name = verb + type + order;
    Object.defineProperty(methods[verb], "name", { value: name });
    numberMethods[name] = methods[verb];
    numberMethods[name.replace("UInt", "Uint")] = methods[verb];
  }
}

const getFloat = () => scratch.getFloat32(0);
const setFloat = (value: number) => scratch.setFloat32(0, value);
const getDouble = () => scratch.getFloat64(0);
const setDouble = (value: number) => scratch.setFloat64(0, value);

define("Int8", "", narrowInteger(1, true, true));
define("UInt8", "", narrowInteger(1, false, true));
for (const order of ["LE", "BE"] as const) {
  const little = order === "LE";
  for (const type of ["Int", "UInt"]) {
    const signed = type === "Int";
    define(type, order, anyInteger(signed, little));
    define(`${type}16`, order, narrowInteger(2, signed, little));
    define(`${type}32`, order, narrowInteger(4, signed, little));
    define(`Big${type}64`, order, bigInteger(signed, little));
  }
  define("Float", order, viaScratch(4, little, getFloat, setFloat));
  define("Double", order, viaScratch(8, little, getDouble, setDouble));
}

// Random bytes, integers and UUIDs, from the system's generator.

import { bindOps } from "../../internal/core.ts";
import { invalidArgType, outOfRange } from "../../internal/errors.ts";
import {
  type AnyFunction,
  validateBoolean,
  validateFunction,
  validateNumber,
  validateObject,
} from "../../internal/validate.ts";
import { completeLater, nextTick } from "../../runtime/loop.ts";
import { viewBytes } from "../buffer/bytes.ts";
import { decode } from "../buffer/encodings.ts";
import { Buffer } from "../buffer/index.ts";
import { isAnyArrayBuffer } from "../util/types.ts";

const ops = bindOps<{ op_random_fill(bytes: Uint8Array): void }>();

const MAX_SIZE = 2 ** 31 - 1;
const INTEGER_BYTES = 6;
const INTEGER_SPAN = 2 ** (8 * INTEGER_BYTES);

/** Spares small requests a system call. Empty in the snapshot, so no two runs draw the same bytes. */
let reserve: Buffer | undefined;
let drawn = 0;

function draw(count: number): Buffer {
  if (reserve === undefined || drawn + count > reserve.length) {
    reserve ??= Buffer.alloc(4096);
    ops.op_random_fill(reserve);
    drawn = 0;
  }
  drawn += count;
  return reserve.subarray(drawn - count, drawn);
}

const succeed = (callback: AnyFunction, result: unknown) =>
  completeLater(() => Reflect.apply(callback, undefined, [null, result]));

export function randomBytes(size: number, callback?: unknown): Buffer | undefined {
  validateNumber(size, "size", 0, MAX_SIZE);
  if (callback !== undefined) validateFunction(callback, "callback");
  const bytes = Buffer.alloc(size);
  ops.op_random_fill(bytes);
  if (callback === undefined) return bytes;
  succeed(callback, bytes);
  return undefined;
}

function byteCount(elements: unknown, elementSize: number, name: string, max: number): number {
  validateNumber(elements, name);
  validateNumber(elements * elementSize, name, 0, max);
  return Math.floor(elements * elementSize);
}

function regionOf(target: unknown, offset: unknown = 0, size?: unknown): Uint8Array {
  if (!ArrayBuffer.isView(target) && !isAnyArrayBuffer(target))
    throw invalidArgType("buf", ["ArrayBuffer", "ArrayBufferView"], target);
  const elementSize = (target as Uint8Array).BYTES_PER_ELEMENT ?? 1;
  const start = byteCount(offset, elementSize, "offset", Math.min(target.byteLength, MAX_SIZE));
  const end = size === undefined ? target.byteLength : start + byteCount(size, elementSize, "size", MAX_SIZE);
  if (end > target.byteLength) throw outOfRange("size + offset", `<= ${target.byteLength}`, end);
  return viewBytes(target).subarray(start, end);
}

export function randomFillSync<T>(target: T, offset?: number, size?: number): T {
  ops.op_random_fill(regionOf(target, offset, size));
  return target;
}

export function randomFill(target: unknown, ...args: unknown[]): void {
  const callbackAt = args.slice(0, 2).findIndex((arg) => typeof arg === "function");
  const range = args.slice(0, callbackAt === -1 ? 2 : callbackAt);
  const region = regionOf(target, range[0], range[1]);
  const callback = args[callbackAt === -1 ? 2 : callbackAt];
  validateFunction(callback, "callback");
  ops.op_random_fill(region);
  succeed(callback, target);
}

function validateBound(value: unknown, name: string): asserts value is number {
  if (!Number.isSafeInteger(value)) throw invalidArgType(name, "a safe integer", value);
}

export function randomInt(...args: unknown[]): number | undefined {
  const hasMin = args[1] !== undefined && typeof args[1] !== "function";
  const [min, max, callback] = hasMin ? args : [0, ...args];
  if (callback !== undefined) validateFunction(callback, "callback");
  validateBound(min, "min");
  validateBound(max, "max");
  if (max <= min) throw outOfRange("max", `greater than the value of "min" (${min})`, max);
  const range = max - min;
  if (range >= INTEGER_SPAN) throw outOfRange(hasMin ? "max - min" : "max", `<= ${INTEGER_SPAN - 1}`, range);

  // Draws past the last whole multiple of the range would favour the low values.
  let value: number;
  do value = draw(INTEGER_BYTES).readUIntBE(0, INTEGER_BYTES);
  while (value >= INTEGER_SPAN - (INTEGER_SPAN % range));
  const result = min + (value % range);
  if (callback === undefined) return result;
  nextTick(() => Reflect.apply(callback, undefined, [undefined, result]));
  return undefined;
}

interface UuidOptions {
  disableEntropyCache?: boolean;
}

function uuid(version: 4 | 7, options: UuidOptions = {}): string {
  validateObject(options, "options");
  const { disableEntropyCache = false } = options;
  validateBoolean(disableEntropyCache, "options.disableEntropyCache");
  const bytes = disableEntropyCache ? randomFillSync(Buffer.alloc(16)) : draw(16);
  if (version === 7) bytes.writeUIntBE(Date.now(), 0, 6);
  bytes[6] = (bytes[6] & 0x0f) | (version << 4);
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = decode(bytes, "hex");
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

export const randomUUID = (options?: UuidOptions) => uuid(4, options);
export const randomUUIDv7 = (options?: UuidOptions) => uuid(7, options);

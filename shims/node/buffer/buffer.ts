// The `Buffer` function: its static methods, and its prototype put together.

import { bindOps } from "../../internal/core.ts";
import { invalidArgType, invalidArgValue } from "../../internal/errors.ts";
import { validateArray, validateInteger, validateNumber } from "../../internal/validate.ts";
import { isAnyArrayBuffer, isTypedArray, isUint8Array } from "../util/types.ts";
import { allocate, Bytes, compareBytes, copyOf, encode, MAX_LENGTH, outOfBounds, pool, viewBytes } from "./bytes.ts";
import { inspectBuffer } from "./display.ts";
import { encodedLength, findEncoding, requireEncoding } from "./encodings.ts";
import { byteMethods, fill, validateBytes } from "./methods.ts";
import { numberMethods } from "./numbers.ts";
import { searchMethods } from "./search.ts";
import { textMethods } from "./text.ts";

const ops = bindOps<{ op_alignment_gap(bytes: Uint8Array, alignment: number): number }>();

interface Convertible {
  length?: unknown;
  buffer?: unknown;
  type?: unknown;
  data?: unknown;
  valueOf?(): unknown;
  [Symbol.toPrimitive]?: (hint: string) => unknown;
}

function fromArrayBuffer(memory: ArrayBufferLike, byteOffset: unknown, length: unknown): Buffer {
  const offset = Number(byteOffset) || 0;
  if (offset > memory.byteLength) throw outOfBounds("offset");
  if (length === undefined) return new Bytes(memory, offset);
  const count = Math.max(Number(length) || 0, 0);
  if (count > memory.byteLength - offset) throw outOfBounds("length");
  return new Bytes(memory, offset, count);
}

function fromObject(value: Convertible, encodingOrOffset: unknown, length: unknown): Buffer | undefined {
  const inner = value.valueOf?.();
  if (inner !== value && inner !== null && (typeof inner === "string" || typeof inner === "object")) {
    return from(inner, encodingOrOffset, length);
  }
  if (typeof value.length === "number") return copyOf(value as ArrayLike<number>);
  if (value.length !== undefined || isAnyArrayBuffer(value.buffer)) return new Bytes(0);
  if (value.type === "Buffer" && Array.isArray(value.data)) return copyOf(value.data);
  const primitive = typeof value[Symbol.toPrimitive] === "function" && value[Symbol.toPrimitive]?.("string");
  return typeof primitive === "string" ? from(primitive, encodingOrOffset) : undefined;
}

function from(value: unknown, encodingOrOffset?: unknown, length?: unknown): Buffer {
  if (typeof value === "string") {
    const named = typeof encodingOrOffset === "string" && encodingOrOffset !== "";
    return encode(value, named ? requireEncoding(encodingOrOffset) : "utf8");
  }
  if (isAnyArrayBuffer(value)) return fromArrayBuffer(value, encodingOrOffset, length);
  const bytes = typeof value === "object" && value !== null && fromObject(value, encodingOrOffset, length);
  if (bytes) return bytes;
  throw invalidArgType("first argument", ["string", "Buffer", "ArrayBuffer", "Array", "Array-like Object"], value);
}

function validateSize(size: number): void {
  validateNumber(size, "size", 0, MAX_LENGTH);
}

function allocateAligned(size: number, alignment: number): Buffer {
  validateInteger(alignment, "alignment", 1, 2 ** 30);
  if (alignment & (alignment - 1)) throw invalidArgValue("alignment", alignment, "must be a power of two");
  const memory = new ArrayBuffer(size + alignment - 1);
  return new Bytes(memory, ops.op_alignment_gap(new Uint8Array(memory), alignment), size);
}

const statics = {
  from,

  copyBytesFrom(view: unknown, offset = 0, length?: number): Buffer {
    if (!isTypedArray(view)) throw invalidArgType("view", ["TypedArray"], view);
    validateInteger(offset, "offset", 0);
    if (length !== undefined) validateInteger(length, "length", 0);
    return copyOf(viewBytes(view.subarray(offset, length === undefined ? undefined : offset + length)));
  },

  of: (...items: number[]): Buffer => new Bytes(items),

  alloc(size: number, value?: unknown, encoding?: unknown): Buffer {
    validateSize(size);
    const bytes = new Bytes(size);
    if (value !== undefined && value !== 0 && size > 0) fill.call(bytes, value, 0, bytes.length, encoding);
    return bytes;
  },

  allocUnsafe(size: number, alignment?: number): Buffer {
    validateSize(size);
    return alignment === undefined ? allocate(size) : allocateAligned(size, alignment);
  },

  allocUnsafeSlow(size: number, alignment?: number): Buffer {
    validateSize(size);
    return alignment === undefined ? new Bytes(size) : allocateAligned(size, alignment);
  },

  isBuffer: (value: unknown): value is Buffer => value instanceof Bytes,

  compare(left: unknown, right: unknown): number {
    validateBytes(left, "buf1");
    validateBytes(right, "buf2");
    return compareBytes(left, right);
  },

  isEncoding: (name: unknown): boolean => typeof name === "string" && findEncoding(name) !== undefined,

  concat(list: readonly Uint8Array[], length?: number): Buffer {
    validateArray(list, "list");
    if (list.length === 0) return new Bytes(0);
    if (length !== undefined) validateInteger(length, "length", 0, MAX_LENGTH);
    let total = 0;
    for (const [index, part] of list.entries()) {
      if (!isUint8Array(part)) validateBytes(part, `list[${index}]`);
      total += part.byteLength;
    }
    const bytes = allocate(length ?? total);
    let offset = 0;
    for (const part of list) {
      const room = bytes.length - offset;
      bytes.set(part.byteLength > room ? part.subarray(0, room) : part, offset);
      offset += Math.min(part.byteLength, room);
    }
    return offset < bytes.length ? bytes.fill(0, offset) : bytes;
  },

  byteLength(value: unknown, encoding?: unknown): number {
    if (typeof value === "string") return encodedLength(value, (encoding ? findEncoding(encoding) : "utf8") ?? "utf8");
    if (ArrayBuffer.isView(value) || isAnyArrayBuffer(value)) return value.byteLength;
    throw invalidArgType("string", ["string", "Buffer", "ArrayBuffer"], value);
  },
} satisfies Record<Exclude<keyof BufferConstructor, "poolSize">, unknown>;

const DEPRECATION =
  "Buffer() is deprecated due to security and usability issues. Please use the Buffer.alloc(), Buffer.allocUnsafe(), or Buffer.from() methods instead.";
/** Looking at the stack is slow, and an old package may call the constructor in a loop. */
let looksLeft = 100;

/** As in Node, packages are not blamed. */
function warnOfConstructor(): void {
  if (looksLeft-- <= 0) return;
  const caller = bindOps<{ op_caller_place(): { name: string } | null }>().op_caller_place();
  if (caller && !caller.name.includes("/node_modules/"))
    require("../process/warnings.ts").warnOnce("DEP0005", DEPRECATION);
}

function construct(value: unknown, encodingOrOffset?: unknown, length?: unknown): Buffer {
  warnOfConstructor();
  if (typeof value !== "number") return from(value, encodingOrOffset, length);
  if (typeof encodingOrOffset === "string") throw invalidArgType("string", "string", value);
  return statics.alloc(value);
}

// Enumerable, as in Node: packages such as safe-buffer copy them with `for...in`.
Object.assign(construct, statics, { prototype: Bytes.prototype });
Object.setPrototypeOf(construct, Uint8Array);
Object.defineProperties(construct, {
  name: { value: "Buffer" },
  [Symbol.species]: { value: Bytes, configurable: true },
  poolSize: {
    enumerable: true,
    configurable: true,
    get: () => pool.size,
    set(size: number) {
      pool.size = size;
    },
  },
});

Object.assign(Bytes.prototype, numberMethods, textMethods, byteMethods, searchMethods, {
  constructor: construct,
  inspect: inspectBuffer,
  [Symbol.for("nodejs.util.inspect.custom")]: inspectBuffer,
});
for (const [alias, name] of [
  ["parent", "buffer"],
  ["offset", "byteOffset"],
] as const) {
  Object.defineProperty(Bytes.prototype, alias, {
    enumerable: true,
    get(this: unknown) {
      return this instanceof Bytes ? this[name] : undefined;
    },
  });
}

const NodeBuffer = construct as unknown as BufferConstructor;
type NodeBuffer<Memory extends ArrayBufferLike = ArrayBufferLike> = Buffer<Memory>;

export { NodeBuffer as Buffer };

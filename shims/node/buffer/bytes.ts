// The class behind every Buffer, and where its memory comes from.

import { bindOps } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { markAsUntransferable } from "../../web/untransferable.ts";
import { type Encoding, encodedLength, encodeInto } from "./encodings.ts";

const ops = bindOps<{
  /** Gives `false` before the snapshot is taken. */
  op_bytes_compare(left: Uint8Array, right: Uint8Array): -1 | 0 | 1;
}>();

export const MAX_LENGTH = Number.MAX_SAFE_INTEGER;
export const BYTE_TYPES = ["Buffer", "Uint8Array"];

/** Shares its prototype with `Buffer`, which has to be a function that works without `new`. */
export const Bytes = class Buffer extends Uint8Array {
  // The implicit constructor spreads its arguments, which is slower.
  constructor(source: ArrayBuffer, offset?: number, length?: number) {
    super(source, offset, length);
  }
} as unknown as {
  new (source: number | ArrayLike<number>): Buffer<ArrayBuffer>;
  new (source: ArrayBufferLike, offset?: number, length?: number): Buffer<ArrayBuffer>;
  prototype: Buffer;
};

/** Small Buffers are cut from one shared block, because each ArrayBuffer is costly to make. */
export const pool = { size: 64 * 1024, block: undefined as Uint8Array | undefined, used: 0 };
let poolMemory: ArrayBufferLike;

/** Returns the pool's block, with at least `length` bytes free from `pool.used` on, if it may be used. */
function reserve(length: number): Uint8Array | undefined {
  if (!fitsPool(length)) return undefined;
  if (pool.block !== undefined && length <= pool.block.length - pool.used) return pool.block;
  const memory = new ArrayBuffer(pool.size);
  // So the snapshot holds no pool.
  if (!markAsUntransferable(memory)) return undefined;
  poolMemory = memory;
  pool.block = new Uint8Array(memory);
  pool.used = 0;
  return pool.block;
}

function take(length: number): Buffer<ArrayBuffer> {
  const bytes = new Bytes(poolMemory, pool.used, length);
  // Eight-byte steps let any typed array be laid over a Buffer.
  pool.used += (length + 7) & ~7;
  return bytes;
}

const fitsPool = (length: number) => length >= 1 && length < pool.size >>> 1;

export function allocate(length: number): Buffer<ArrayBuffer> {
  return reserve(length) ? take(length) : new Bytes(length);
}

export function copyOf(source: ArrayLike<number>): Buffer<ArrayBuffer> {
  if (!(source.length > 0)) return new Bytes(0);
  if (!fitsPool(source.length)) return new Bytes(source);
  const bytes = allocate(source.length);
  bytes.set(source);
  return bytes;
}

export function encode(text: string, encoding: Encoding): Buffer<ArrayBuffer> {
  // Measuring UTF-8 is a pass of its own, which short text is spared: three bytes a unit suffice.
  const guess = encoding === "utf8" && fitsPool(text.length * 3);
  const room = guess ? text.length * 3 : encodedLength(text, encoding);
  const block = reserve(room);
  if (block) return take(encodeInto(text, encoding, block, pool.used, pool.used + room));
  const bytes = new Bytes(room);
  const length = encodeInto(text, encoding, bytes, 0, room);
  return length === room ? bytes : new Bytes(bytes.buffer, 0, length);
}

/** The bytes of any view or buffer, without a copy. */
export function viewBytes(source: ArrayBufferView | ArrayBufferLike): Uint8Array {
  if (source instanceof Uint8Array) return source;
  if (source.byteLength === 0) return new Uint8Array(0);
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  return new Uint8Array(source);
}

export function compareBytes(left: Uint8Array, right: Uint8Array): -1 | 0 | 1 {
  return ops.op_bytes_compare(left, right);
}

export function outOfBounds(name?: string): Error {
  const message = name ? `"${name}" is outside of buffer bounds` : "Attempt to access memory outside buffer bounds";
  return nodeError(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", message);
}

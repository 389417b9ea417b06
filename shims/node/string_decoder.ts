// node:string_decoder: decodes chunks without splitting a character between them.

import type { StringDecoder as NodeStringDecoder } from "node:string_decoder";
import { invalidArgType, nodeError } from "../internal/errors.ts";
import { viewBytes } from "./buffer/bytes.ts";
import { decode, type Encoding, normalizeEncoding, unknownEncoding } from "./buffer/encodings.ts";
import { Buffer } from "./buffer/index.ts";

/** The bytes at the end of a chunk that must wait, and how many make them whole. */
type Tail = readonly [held: number, total: number];
const NO_TAIL: Tail = [0, 0];

const isContinuation = (byte: number) => (byte & 0xc0) === 0x80;

function utf8Tail(bytes: Uint8Array): Tail {
  for (let held = 1; held <= Math.min(3, bytes.length); held++) {
    const byte = bytes[bytes.length - held] as number;
    if (isContinuation(byte)) continue;
    const total = Math.clz32(~byte << 24);
    return held < total && total <= 4 ? [held, total] : NO_TAIL;
  }
  return NO_TAIL;
}

function utf16Tail(bytes: Uint8Array, resumes: boolean): Tail {
  const odd = bytes.length % 2;
  const endsInHighSurrogate = ((bytes[bytes.length - odd - 1] ?? 0) & 0xfc) === 0xd8;
  // As in Node, a stray byte keeps a high surrogate waiting only if that was waiting already.
  if (endsInHighSurrogate && (!odd || (resumes && bytes.length === 3))) return [2 + odd, 4];
  return odd ? [1, 2] : NO_TAIL;
}

function base64Tail(bytes: Uint8Array): Tail {
  return bytes.length % 3 ? [bytes.length % 3, 3] : NO_TAIL;
}

const TAILS: Partial<Record<Encoding, (bytes: Uint8Array, resumes: boolean) => Tail>> = {
  utf8: utf8Tail,
  utf16le: utf16Tail,
  base64: base64Tail,
  base64url: base64Tail,
};

class Pending {
  readonly bytes = Buffer.alloc(4);
  held = 0;
  total = 0;

  /** Returns the held bytes followed by `chunk`, and holds nothing afterwards. */
  release(chunk: Uint8Array): Uint8Array {
    const joined = this.held === 0 ? chunk : Buffer.concat([this.bytes.subarray(0, this.held), chunk]);
    this.held = this.total = 0;
    return joined;
  }
}

const PENDING = Symbol("pending");
const NO_BYTES = new Uint8Array(0);

export interface StringDecoder extends NodeStringDecoder {
  encoding: Encoding;
  [PENDING]: Pending;
}

// Not a class: iconv-lite and others call it on an object of their own.
export const StringDecoder = function StringDecoder(this: StringDecoder, name?: string) {
  const encoding = normalizeEncoding(name);
  if (encoding === undefined) throw unknownEncoding(name);
  this.encoding = encoding;
  this[PENDING] = new Pending();
} as unknown as { new (encoding?: string | null): StringDecoder; prototype: StringDecoder };

const methods: ThisType<StringDecoder> = {
  write(chunk: unknown): string {
    if (typeof chunk === "string") return chunk;
    if (!ArrayBuffer.isView(chunk)) throw invalidArgType("buf", ["Buffer", "TypedArray", "DataView"], chunk);
    const pending = this[PENDING];
    if (!pending) throw nodeError(TypeError, "ERR_INVALID_THIS", 'Value of "this" must be of type StringDecoder');
    const resumes = pending.held > 0;
    const bytes = pending.release(viewBytes(chunk));
    [pending.held, pending.total] = TAILS[this.encoding]?.(bytes, resumes) ?? NO_TAIL;
    const end = bytes.length - pending.held;
    if (pending.held > 0) pending.bytes.set(bytes.subarray(end));
    return decode(bytes, this.encoding, 0, end);
  },

  end(chunk?: Uint8Array): string {
    const text = chunk === undefined ? "" : this.write(chunk);
    return this[PENDING].held === 0 ? text : text + decode(this[PENDING].release(NO_BYTES), this.encoding);
  },

  text(chunk: Uint8Array, offset: number): string {
    this[PENDING].release(NO_BYTES);
    return this.write(chunk.subarray(offset));
  },

  get lastChar(): Buffer {
    return this[PENDING].bytes;
  },

  get lastNeed(): number {
    return this[PENDING].total - this[PENDING].held;
  },

  get lastTotal(): number {
    return this[PENDING].total;
  },
};
Object.defineProperties(StringDecoder.prototype, Object.getOwnPropertyDescriptors(methods));

export default { StringDecoder };

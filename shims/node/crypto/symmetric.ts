// One encryption or decryption in progress. Rust does the cipher, and this the padding and the tag.

import { bindOps } from "../../internal/core.ts";
import { Bytes } from "../buffer/bytes.ts";
import { joined, NO_BYTES } from "./arguments.ts";
import { type CipherInfo, isAuthenticated } from "./cipher-table.ts";
import { areEqual } from "./digest.ts";
import { notAuthentic, opensslError } from "./errors.ts";

const ops = bindOps<{
  op_cipher_start(
    owner: object,
    mode: string,
    key: Uint8Array,
    iv: Uint8Array,
    encrypts: boolean,
    bits: number,
  ): number;
  op_cipher_authenticate(id: number, data: Uint8Array): void;
  op_cipher_apply(id: number, data: Uint8Array): void;
  op_cipher_end(id: number, tag: Uint8Array): void;
  op_key_wrap(key: Uint8Array, data: Uint8Array, wraps: boolean): void;
}>();

const BLOCK = 16;
const HALF_BLOCK = 8;

export interface Engine {
  pads: boolean;
  /** What `final` fills in when encrypting, and compares with when decrypting. */
  tag: Uint8Array | undefined;
  authenticate(data: Uint8Array): void;
  update(input: Uint8Array): Buffer<ArrayBuffer>;
  final(): Buffer<ArrayBuffer>;
}

/** Reads every byte of the block, so that the time taken does not say where the padding is wrong. */
function withoutPadding(block: Buffer<ArrayBuffer>): Buffer<ArrayBuffer> {
  const count = block[BLOCK - 1];
  let faults = Number(count === 0) | Number(count > BLOCK);
  for (let index = 0; index < BLOCK; index++) faults |= Number(index >= BLOCK - count) & Number(block[index] !== count);
  if (faults) throw opensslError("bad decrypt");
  return block.subarray(0, BLOCK - count);
}

/** The Rust state is freed by `final`, or else some time after this object is collected. */
export class SymmetricCipher implements Engine {
  pads = true;
  tag: Uint8Array | undefined;
  readonly #id: number;
  readonly #info: CipherInfo;
  readonly #encrypts: boolean;
  #held: Uint8Array = NO_BYTES;

  constructor(info: CipherInfo, key: Uint8Array, iv: Uint8Array, encrypts: boolean, counterBits = 8 * BLOCK) {
    const mode = info.name.replace(/^(id-)?aes-?\d+-/, "");
    this.#id = ops.op_cipher_start(this, mode, key, iv, encrypts, counterBits);
    this.#info = info;
    this.#encrypts = encrypts;
  }

  authenticate(data: Uint8Array): void {
    ops.op_cipher_authenticate(this.#id, data);
  }

  update(input: Uint8Array): Buffer<ArrayBuffer> {
    let data = joined(this.#held, input);
    if (this.#info.blockSize === BLOCK) {
      // The last block may hold the padding, so it waits until more follows.
      const held = data.length % BLOCK || (this.pads && !this.#encrypts ? Math.min(BLOCK, data.length) : 0);
      this.#held = joined(data.subarray(data.length - held));
      data = data.fill(0, data.length - held).subarray(0, data.length - held);
    }
    ops.op_cipher_apply(this.#id, data);
    return data;
  }

  final(): Buffer<ArrayBuffer> {
    const isPadded = this.pads && this.#info.blockSize === BLOCK;
    const missing = isPadded && this.#encrypts ? BLOCK - this.#held.length : 0;
    const last = joined(this.#held, new Uint8Array(missing).fill(missing));
    ops.op_cipher_apply(this.#id, last);
    const tag = new Uint8Array(this.tag?.length ?? BLOCK);
    ops.op_cipher_end(this.#id, tag);

    if (last.length !== BLOCK && (isPadded || last.length > 0)) throw opensslError("wrong final block length");
    if (isAuthenticated(this.#info)) {
      if (this.#encrypts) this.tag = tag;
      else if (!this.tag || !areEqual(tag, this.tag)) throw notAuthentic();
    }
    return isPadded && !this.#encrypts ? withoutPadding(last) : last;
  }

  all(input: Uint8Array): Buffer<ArrayBuffer> {
    return joined(this.update(input), this.final());
  }
}

/** RFC 3394, or RFC 5649 if the IV has only four bytes. Gives nothing for data of a wrong length. */
export function wrapKey(key: Uint8Array, iv: Uint8Array, data: Uint8Array): Buffer<ArrayBuffer> | undefined {
  const isPadded = iv.length < HALF_BLOCK;
  if (isPadded ? data.length === 0 : data.length < BLOCK || data.length % HALF_BLOCK !== 0) return undefined;
  const wrapped = new Bytes(HALF_BLOCK * (1 + Math.ceil(data.length / HALF_BLOCK)));
  wrapped.set(iv);
  if (isPadded) wrapped.writeUInt32BE(data.length, iv.length);
  wrapped.set(data, HALF_BLOCK);
  ops.op_key_wrap(key, wrapped, true);
  return wrapped;
}

/** Gives nothing if the data was not wrapped with this key and IV. */
export function unwrapKey(key: Uint8Array, iv: Uint8Array, wrapped: Uint8Array): Buffer<ArrayBuffer> | undefined {
  const isPadded = iv.length < HALF_BLOCK;
  if (wrapped.length % HALF_BLOCK !== 0 || wrapped.length < (isPadded ? BLOCK : BLOCK + HALF_BLOCK)) return undefined;
  const data = joined(wrapped);
  ops.op_key_wrap(key, data, false);
  const end = isPadded ? HALF_BLOCK + data.readUInt32BE(iv.length) : data.length;
  const fits = end <= data.length && end > data.length - HALF_BLOCK && data.subarray(end).every((byte) => byte === 0);
  return areEqual(data.subarray(0, iv.length), iv) && fits ? joined(data.subarray(HALF_BLOCK, end)) : undefined;
}

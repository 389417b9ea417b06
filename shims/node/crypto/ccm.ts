// AES-CCM (NIST SP 800-38C), which needs the whole message at once: a CBC-MAC, and then CTR.

import { nodeError } from "../../internal/errors.ts";
import { Bytes } from "../buffer/bytes.ts";
import { joined, NO_BYTES } from "./arguments.ts";
import { cipherNamed } from "./cipher-table.ts";
import { areEqual } from "./digest.ts";
import { cannotUpdate, notAuthentic } from "./errors.ts";
import { toBytes } from "./numbers.ts";
import { type Engine, SymmetricCipher } from "./symmetric.ts";

const BLOCK = 16;
const HAS_ADDITIONAL_DATA = 0x40;
const LONG_ADDITIONAL_DATA = 0xff00;

const padded = (bytes: Uint8Array) => joined(bytes, new Uint8Array(-bytes.length & (BLOCK - 1)));

function withLength(data: Uint8Array): Uint8Array {
  const length = BigInt(data.length);
  return length < LONG_ADDITIONAL_DATA
    ? joined(toBytes(length, 2), data)
    : joined([0xff, 0xfe], toBytes(length, 4), data);
}

export class Ccm implements Engine {
  pads = false;
  tag: Uint8Array | undefined;
  readonly #key: Uint8Array;
  readonly #nonce: Uint8Array;
  readonly #encrypts: boolean;
  readonly #tagLength: number;
  /** The bytes of a block that the flags and the nonce leave for a length or a counter. */
  readonly #countLength: number;
  #additional: Uint8Array = NO_BYTES;
  #computed: Uint8Array | undefined;

  constructor(key: Uint8Array, nonce: Uint8Array, encrypts: boolean, tagLength: number) {
    [this.#key, this.#nonce] = [joined(key), joined(nonce)];
    this.#encrypts = encrypts;
    this.#tagLength = tagLength;
    this.#countLength = BLOCK - 1 - nonce.length;
  }

  #block(flags: number, count: number): Uint8Array {
    return joined([flags | (this.#countLength - 1)], this.#nonce, toBytes(BigInt(count), this.#countLength));
  }

  #run(mode: string, iv: Uint8Array, data: Uint8Array): Buffer<ArrayBuffer> {
    const cipher = new SymmetricCipher(cipherNamed(`aes-${8 * this.#key.length}-${mode}`), this.#key, iv, true);
    cipher.pads = false;
    return cipher.all(data);
  }

  #tagFor(plain: Uint8Array): Uint8Array {
    const header = this.#additional.length > 0 ? padded(withLength(this.#additional)) : NO_BYTES;
    const flags = (header.length > 0 ? HAS_ADDITIONAL_DATA : 0) | ((this.#tagLength / 2 - 1) << 3);
    const blocks = joined(this.#block(flags, plain.length), header, padded(plain));
    const mac = this.#run("cbc", new Uint8Array(BLOCK), blocks).subarray(-BLOCK);
    return this.#run("ctr", this.#block(0, 0), mac).subarray(0, this.#tagLength);
  }

  #isAuthentic(): boolean {
    return this.tag !== undefined && this.#computed !== undefined && areEqual(this.tag, this.#computed);
  }

  authenticate(data: Uint8Array): void {
    this.#additional = joined(data);
  }

  update(input: Uint8Array): Buffer<ArrayBuffer> {
    if (this.#computed) throw cannotUpdate();
    if (input.length >= 2 ** (8 * this.#countLength)) {
      throw nodeError(RangeError, "ERR_CRYPTO_INVALID_MESSAGELEN", "Invalid message length");
    }
    const output = this.#run("ctr", this.#block(0, 1), input);
    this.#computed = this.#tagFor(this.#encrypts ? input : output);
    return this.#encrypts || this.#isAuthentic() ? output : new Bytes(0);
  }

  final(): Buffer<ArrayBuffer> {
    this.#computed ??= this.#tagFor(NO_BYTES);
    if (this.#encrypts) this.tag = this.#computed;
    else if (!this.#isAuthentic()) throw notAuthentic();
    return new Bytes(0);
  }
}

// One encryption or decryption in progress, by OpenSSL.

import { bindOps } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { Bytes } from "../buffer/bytes.ts";
import { joined, NO_BYTES } from "./arguments.ts";
import { type CipherInfo, isAuthenticated } from "./cipher-table.ts";
import { cannotUpdate, notAuthentic } from "./errors.ts";

const ops = bindOps<{
  op_cipher_start(owner: object, name: string, key: Uint8Array, iv: Uint8Array, encrypts: boolean, tag: number): number;
  op_cipher_set_padding(id: number, pads: boolean): void;
  op_cipher_set_length(id: number, message: Uint8Array): void;
  op_cipher_set_tag(id: number, tag: Uint8Array): void;
  op_cipher_authenticate(id: number, data: Uint8Array): void;
  op_cipher_update(id: number, input: Uint8Array, output: Uint8Array): number;
  op_cipher_end(id: number, tag: Uint8Array): Uint8Array;
}>();

const BLOCK = 16;
/** How much longer than its input the output of one step can be. */
const GROWTH = 32;

/** The Rust state is freed by `final`, or else some time after this object is collected. */
export class SymmetricCipher {
  /** What `final` fills in when encrypting, and checks when decrypting. */
  tag: Uint8Array | undefined;
  protected readonly _id: number;
  protected readonly _encrypts: boolean;
  readonly #tagLength: number;

  constructor(info: CipherInfo, key: Uint8Array, iv: Uint8Array, encrypts: boolean, tagLength = BLOCK) {
    this._id = ops.op_cipher_start(this, info.name, key, iv, encrypts, info.mode === "ccm" ? tagLength : 0);
    this._encrypts = encrypts;
    this.#tagLength = isAuthenticated(info) ? tagLength : 0;
  }

  setPadding(pads: boolean): void {
    ops.op_cipher_set_padding(this._id, pads);
  }

  authenticate(data: Uint8Array): void {
    ops.op_cipher_authenticate(this._id, data);
  }

  update(input: Uint8Array): Buffer<ArrayBuffer> {
    const output = new Uint8Array(input.length + GROWTH);
    try {
      return joined(output.subarray(0, ops.op_cipher_update(this._id, input, output)));
    } catch (cause) {
      throw Object.assign(cannotUpdate(), { cause });
    }
  }

  final(): Buffer<ArrayBuffer> {
    if (this.#tagLength === 0) return joined(ops.op_cipher_end(this._id, NO_BYTES));
    if (this._encrypts) {
      this.tag = new Uint8Array(this.#tagLength);
      return joined(ops.op_cipher_end(this._id, this.tag));
    }
    // Without a tag, OpenSSL would let ChaCha20-Poly1305 pass.
    if (!this.tag) throw notAuthentic();
    try {
      ops.op_cipher_set_tag(this._id, this.tag);
      return joined(ops.op_cipher_end(this._id, NO_BYTES));
    } catch {
      throw notAuthentic();
    }
  }

  all(input: Uint8Array): Buffer<ArrayBuffer> {
    return joined(this.update(input), this.final());
  }
}

/** CCM takes its whole message in one `update`, and needs the length and the tag before the additional data. */
export class CcmCipher extends SymmetricCipher {
  #additional: Uint8Array = NO_BYTES;
  #isAuthentic: boolean | undefined;

  override authenticate(data: Uint8Array): void {
    this.#additional = joined(data);
  }

  override update(input: Uint8Array): Buffer<ArrayBuffer> {
    if (this.#isAuthentic !== undefined) throw cannotUpdate();
    if (this.tag) ops.op_cipher_set_tag(this._id, this.tag);
    ops.op_cipher_set_length(this._id, input);
    super.authenticate(this.#additional);
    try {
      const output = super.update(input);
      this.#isAuthentic = true;
      return output;
    } catch {
      if (this._encrypts) throw nodeError(RangeError, "ERR_CRYPTO_INVALID_MESSAGELEN", "Invalid message length");
      this.#isAuthentic = false;
      return new Bytes(0);
    }
  }

  override final(): Buffer<ArrayBuffer> {
    if (this.#isAuthentic === undefined) this.update(NO_BYTES);
    if (this._encrypts) return super.final();
    if (!this.tag || !this.#isAuthentic) throw notAuthentic();
    return new Bytes(0);
  }
}

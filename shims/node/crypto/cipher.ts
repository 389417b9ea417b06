// createCipheriv and createDecipheriv

import type { TransformCallback, TransformOptions } from "node:stream";
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { type Encoding, requireEncoding } from "../buffer/encodings.ts";
import { StringDecoder } from "../string_decoder.ts";
import { bytesOf, joined, NO_BYTES, VIEW_TYPES } from "./arguments.ts";
import { type CipherInfo, cipherNamed, isAuthenticated, takesIv } from "./cipher-table.ts";
import { cannotUpdate, invalidKeyLength, invalidState } from "./errors.ts";
import { secretBytes } from "./keys/material.ts";
import { LazyTransform } from "./lazy-transform.ts";
import { CcmCipher, SymmetricCipher } from "./symmetric.ts";

interface CipherOptions extends TransformOptions {
  authTagLength?: number;
}

const FULL_TAG_LENGTH = 16;
const TAG_LENGTHS: Record<string, number[] | undefined> = {
  gcm: [4, 8, 12, 13, 14, 15, 16],
  ccm: [4, 6, 8, 10, 12, 14, 16],
};

const invalidTag = (length: number) =>
  nodeError(TypeError, "ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${length}`);

function tagLengthOf(info: CipherInfo, options: CipherOptions | undefined): number {
  if (info.mode === "ccm" && options?.authTagLength === undefined) {
    throw nodeError(
      TypeError,
      "ERR_CRYPTO_INVALID_AUTH_TAG",
      `authTagLength required for aes-${8 * info.keyLength}-ccm`,
    );
  }
  const length = options?.authTagLength ?? FULL_TAG_LENGTH;
  if (length >>> 0 !== length) throw invalidArgValue("options.authTagLength", length);
  const isValid = TAG_LENGTHS[info.mode]?.includes(length) ?? (length >= 1 && length <= FULL_TAG_LENGTH);
  if (isAuthenticated(info) && !isValid) throw invalidTag(length);
  return length;
}

abstract class CipherStream extends LazyTransform {
  readonly #cipher: SymmetricCipher;
  /** Absent for a cipher that has no tag. */
  readonly #tagLength: number | undefined;
  #stage: "new" | "updated" | "finished" = "new";
  #output: { encoding: Encoding; decoder: StringDecoder } | undefined;

  constructor(encrypts: boolean, name: unknown, givenKey: unknown, givenIv: unknown, options?: CipherOptions) {
    super(options);
    validateString(name, "cipher");
    const key = secretBytes(givenKey, "key", options?.encoding);
    const iv = givenIv === null ? NO_BYTES : bytesOf(givenIv, "iv");
    const info = cipherNamed(name);
    if (!takesIv(info, iv.length)) throw nodeError(TypeError, "ERR_CRYPTO_INVALID_IV", "Invalid initialization vector");
    const tagLength = tagLengthOf(info, options);
    if (key.length !== info.keyLength) throw invalidKeyLength();

    this.#cipher = new (info.mode === "ccm" ? CcmCipher : SymmetricCipher)(info, key, iv, encrypts, tagLength);
    this.#tagLength = isAuthenticated(info) ? tagLength : undefined;
  }

  #encode(bytes: Buffer, name: unknown, isLast: boolean): Buffer | string {
    if (!name || name === "buffer") return bytes;
    const encoding = requireEncoding(name);
    this.#output ??= { encoding, decoder: new StringDecoder(encoding) };
    if (this.#output.encoding !== encoding) {
      throw invalidArgValue("outputEncoding", name, `cannot be changed from '${this.#output.encoding}'`);
    }
    return isLast ? this.#output.decoder.end(bytes) : this.#output.decoder.write(bytes);
  }

  update(data: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Buffer | string {
    if (inputEncoding === "hex" && typeof data === "string" && data.length % 2 !== 0) {
      throw invalidArgValue("encoding", inputEncoding, `is invalid for data of length ${data.length}`);
    }
    const input = bytesOf(data, "data", inputEncoding, ["string", ...VIEW_TYPES]);
    if (this.#stage === "finished") throw cannotUpdate();
    if (input.length > 0) this.#stage = "updated";
    return this.#encode(this.#cipher.update(input), outputEncoding, false);
  }

  final(outputEncoding?: unknown): Buffer | string {
    if (this.#stage === "finished") throw invalidState();
    this.#stage = "finished";
    return this.#encode(this.#cipher.final(), outputEncoding, true);
  }

  setAutoPadding(pads: unknown = true): this {
    if (this.#stage === "finished") throw invalidState("setAutoPadding");
    this.#cipher.setPadding(Boolean(pads));
    return this;
  }

  setAAD(data: unknown, options?: { encoding?: string; plaintextLength?: number }): this {
    const { plaintextLength = 0 } = options ?? {};
    if (plaintextLength >>> 0 !== plaintextLength) throw invalidArgValue("options.plaintextLength", plaintextLength);
    const bytes = bytesOf(data, "aadbuf", options?.encoding);
    if (this.#tagLength === undefined || this.#stage !== "new") throw invalidState("setAAD");
    this.#cipher.authenticate(bytes);
    return this;
  }

  protected _getTag(): Buffer {
    if (!this.#cipher.tag) throw invalidState("getAuthTag");
    return joined(this.#cipher.tag);
  }

  protected _setTag(tag: Uint8Array): void {
    const cipher = this.#cipher;
    if (cipher.tag || !this.#tagLength || this.#stage === "finished") throw invalidState("setAuthTag");
    if (tag.length !== this.#tagLength) throw invalidTag(tag.length);
    cipher.tag = joined(tag);
  }

  #forward(produce: () => Buffer | string, done: TransformCallback): void {
    let output: Buffer | string;
    try {
      output = produce();
    } catch (error) {
      done(error as Error);
      return;
    }
    done(null, output);
  }

  override _transform(chunk: unknown, encoding: unknown, done: TransformCallback): void {
    this.#forward(() => this.update(chunk, encoding), done);
  }

  override _flush(done: TransformCallback): void {
    this.#forward(() => this.final(), done);
  }
}

type CipherArguments = [name: unknown, key: unknown, iv: unknown, options?: CipherOptions];

export class Cipheriv extends CipherStream {
  constructor(...args: CipherArguments) {
    super(true, ...args);
  }

  getAuthTag(): Buffer {
    return this._getTag();
  }
}

export class Decipheriv extends CipherStream {
  constructor(...args: CipherArguments) {
    super(false, ...args);
  }

  setAuthTag(tag: unknown, encoding?: unknown): this {
    this._setTag(bytesOf(tag, "buffer", encoding));
    return this;
  }
}

export const createCipheriv = (...args: CipherArguments) => new Cipheriv(...args);
export const createDecipheriv = (...args: CipherArguments) => new Decipheriv(...args);

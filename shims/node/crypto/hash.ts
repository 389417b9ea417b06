// createHash, createHmac and hash

import type { TransformOptions } from "node:stream";
import { invalidArgType, invalidArgValue, nodeError, notSupported } from "../../internal/errors.ts";
import { validateObject, validateString, validateUint32 } from "../../internal/validate.ts";
import { decode, findEncoding, normalizeEncoding } from "../buffer/encodings.ts";
import { Buffer } from "../buffer/index.ts";
import { type Algorithm, findAlgorithm } from "./algorithms.ts";
import { VIEW_TYPES } from "./arguments.ts";
import { Digest } from "./digest.ts";
import { secretBytes } from "./keys/material.ts";
import { LazyTransform } from "./lazy-transform.ts";

interface HashOptions extends TransformOptions {
  outputLength?: number;
  functionName?: unknown;
  customization?: unknown;
}

const finalized = () => nodeError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");

function outputLengthOf(algorithm: Algorithm, options: HashOptions | undefined, name: string): number {
  if (options?.functionName !== undefined || options?.customization !== undefined) {
    throw notSupported("cSHAKE (functionName, customization)", "use shake128 or shake256");
  }
  const asked = options?.outputLength;
  if (asked === undefined) return algorithm.length;
  validateUint32(asked, name);
  if (algorithm.isExtendable || asked === algorithm.length) return asked;
  const message = `Output length ${asked} is invalid for ${algorithm.name}, which does not support XOF`;
  throw nodeError(Error, "ERR_OSSL_EVP_NOT_XOF_OR_INVALID_LENGTH", message);
}

/** As in Node, an unknown encoding gives the bytes. */
function encodeDigest(bytes: Buffer, name: unknown): Buffer | string {
  const encoding = name ? findEncoding(name) : undefined;
  return encoding === undefined ? bytes : decode(bytes, encoding);
}

abstract class DigestStream extends LazyTransform {
  readonly #digest: Digest;
  readonly #length: number;
  #result: Buffer | undefined;
  #isFinalized = false;

  constructor(digest: Digest, length: number, options?: TransformOptions) {
    super(options);
    this.#digest = digest;
    this.#length = length;
  }

  protected get _unfinished(): Digest {
    if (this.#isFinalized || this.#result) throw finalized();
    return this.#digest;
  }

  #end(): Buffer {
    this.#result ??= this.#digest.end(this.#length);
    return this.#result;
  }

  update(data: unknown, inputEncoding?: unknown): this {
    const digest = this._unfinished;
    if (ArrayBuffer.isView(data)) {
      digest.update(data);
      return this;
    }
    if (typeof data !== "string") throw invalidArgType("data", ["string", ...VIEW_TYPES], data);
    const encoding = normalizeEncoding(inputEncoding);
    if (encoding === "hex" && data.length % 2 !== 0) {
      throw invalidArgValue("encoding", inputEncoding, `is invalid for data of length ${data.length}`);
    }
    digest.update(data, encoding);
    return this;
  }

  digest(encoding?: unknown): Buffer | string {
    const bytes = this.#isFinalized ? this._repeatedDigest() : this.#end();
    this.#isFinalized = true;
    return encodeDigest(bytes, encoding);
  }

  protected abstract _repeatedDigest(): Buffer;

  override _transform(chunk: unknown, encoding: unknown, done: () => void): void {
    this.update(chunk, encoding);
    done();
  }

  override _flush(done: () => void): void {
    this.push(this.#end());
    done();
  }
}

export class Hash extends DigestStream {
  constructor(source: unknown, options?: HashOptions) {
    if (!(source instanceof Digest)) validateString(source, "algorithm");
    const algorithm = source instanceof Digest ? source.algorithm : findAlgorithm(source);
    if (algorithm === undefined) throw new Error("Digest method not supported");
    const length = outputLengthOf(algorithm, options, "options.outputLength");
    super(new Digest(source instanceof Digest ? source : algorithm), length, options);
  }

  copy(options?: HashOptions): Hash {
    return new Hash(this._unfinished, options);
  }

  protected _repeatedDigest(): never {
    throw finalized();
  }
}

export class Hmac extends DigestStream {
  constructor(name: unknown, key: unknown, options?: TransformOptions) {
    validateString(name, "hmac");
    const secret = secretBytes(key, "key", options?.encoding);
    const algorithm = findAlgorithm(name);
    if (algorithm === undefined || algorithm.isExtendable)
      throw nodeError(TypeError, "ERR_CRYPTO_INVALID_DIGEST", `Invalid digest: ${name}`);
    super(new Digest(algorithm, secret), algorithm.length, options);
  }

  protected _repeatedDigest(): Buffer {
    return Buffer.alloc(0);
  }
}

export const createHash = (algorithm: string, options?: HashOptions) => new Hash(algorithm, options);
export const createHmac = (algorithm: string, key: unknown, options?: TransformOptions) =>
  new Hmac(algorithm, key, options);

export function hash(
  name: string,
  input: unknown,
  given: string | (HashOptions & { outputEncoding?: string }) = {},
): Buffer | string {
  validateString(name, "algorithm");
  if (typeof input !== "string" && !ArrayBuffer.isView(input))
    throw invalidArgType("input", [...VIEW_TYPES, "string"], input);
  const options = typeof given === "string" ? { outputEncoding: given } : given;
  validateObject(options, "options");
  const encoding = options.outputEncoding ?? "hex";
  validateString(encoding, "outputEncoding");
  if (!findEncoding(encoding) && encoding.toLowerCase() !== "buffer") throw invalidArgValue("outputEncoding", encoding);
  const algorithm = findAlgorithm(name);
  if (algorithm === undefined) throw new Error(`Digest method ${name} is not supported`);
  const length = outputLengthOf(algorithm, options as HashOptions, "outputLength");
  return encodeDigest(new Digest(algorithm).update(input).end(length), encoding);
}

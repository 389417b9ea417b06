// sign, verify, createSign and createVerify

import type { WritableOptions } from "node:stream";
import { invalidArgValue, nodeError, notSupported } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { Writable } from "../stream/index.ts";
import { findAlgorithm } from "./algorithms.ts";
import { bytesOf, digestNamed, encoded, joined, VIEW_TYPES, workLater } from "./arguments.ts";
import { Digest } from "./digest.ts";
import { USE_A_COMMAND } from "./errors.ts";
import type { AsymmetricKey } from "./keys/material.ts";
import { readPrivateKey, readPublicKey } from "./keys/read.ts";
import { type Scheme, signHash, signMessage, signsHashes, verifyHash, verifyMessage } from "./signatures.ts";

function schemeOf(key: unknown): Scheme {
  const { padding, saltLength, dsaEncoding = "der", context } = key as Scheme & { context?: unknown };
  for (const [name, value] of Object.entries({ padding, saltLength })) {
    if (value !== undefined && value !== (value | 0)) throw invalidArgValue(`options.${name}`, value);
  }
  if (dsaEncoding !== "der" && dsaEncoding !== "ieee-p1363") throw invalidArgValue("options.dsaEncoding", dsaEncoding);
  if (context !== undefined && bytesOf(context, "options.context").length > 0) {
    throw notSupported("Signing with a context", USE_A_COMMAND);
  }
  return { padding, saltLength, dsaEncoding };
}

function readSigningKey(key: unknown): AsymmetricKey {
  if (!key) throw nodeError(Error, "ERR_CRYPTO_SIGN_KEY_REQUIRED", "No key provided to sign");
  return readPrivateKey(key);
}

const optionalDigest = (name: unknown) =>
  name === null || name === undefined ? undefined : digestNamed(name, "algorithm");

export function sign(algorithm: unknown, data: unknown, givenKey: unknown, callback?: unknown): Buffer | undefined {
  const digest = optionalDigest(algorithm);
  const message = bytesOf(data, "data");
  const key = readSigningKey(givenKey);
  const scheme = schemeOf(givenKey);
  if (callback === undefined) return joined(signMessage(key, digest, message, scheme));
  const copy = joined(message);
  return workLater(callback, () => [joined(signMessage(key, digest, copy, scheme))]);
}

export function verify(
  algorithm: unknown,
  data: unknown,
  givenKey: unknown,
  givenSignature: unknown,
  callback?: unknown,
) {
  const digest = optionalDigest(algorithm);
  const message = bytesOf(data, "data");
  const key = readPublicKey(givenKey);
  const scheme = schemeOf(givenKey);
  const signature = joined(bytesOf(givenSignature, "signature"));
  if (callback === undefined) return verifyMessage(key, digest, message, scheme, signature);
  const copy = joined(message);
  return workLater(callback, () => [verifyMessage(key, digest, copy, scheme, signature)]);
}

abstract class SignatureStream extends Writable {
  #digest: Digest | undefined;

  constructor(name: unknown, options?: WritableOptions) {
    super(options);
    validateString(name, "algorithm");
    const algorithm = findAlgorithm(name.replace(/^ecdsa-with-/i, ""));
    if (!algorithm || algorithm.isExtendable) throw nodeError(TypeError, "ERR_CRYPTO_INVALID_DIGEST", "Invalid digest");
    this.#digest = new Digest(algorithm);
  }

  get #unfinished(): Digest {
    if (!this.#digest) throw nodeError(Error, "ERR_CRYPTO_INVALID_STATE", "Not initialised");
    return this.#digest;
  }

  update(data: unknown, encoding?: unknown): this {
    this.#unfinished.update(bytesOf(data, "data", encoding, ["string", ...VIEW_TYPES]));
    return this;
  }

  override _write(chunk: unknown, encoding: unknown, done: () => void): void {
    this.update(chunk, encoding);
    done();
  }

  protected _finishFor(key: AsymmetricKey) {
    const digest = this.#unfinished;
    // Ed25519 needs the whole message, so only `sign` and `verify` take its keys.
    if (!signsHashes(key)) throw nodeError(Error, "ERR_CRYPTO_UNSUPPORTED_OPERATION", "Unsupported crypto operation");
    this.#digest = undefined;
    return [key, digest.algorithm, digest.end(digest.algorithm.length)] as const;
  }
}

export class Sign extends SignatureStream {
  sign(givenKey: unknown, encoding?: unknown): Buffer | string {
    const key = readSigningKey(givenKey);
    const scheme = schemeOf(givenKey);
    return encoded(signHash(...this._finishFor(key), scheme), encoding);
  }
}

export class Verify extends SignatureStream {
  verify(givenKey: unknown, givenSignature: unknown, encoding?: unknown): boolean {
    const key = readPublicKey(givenKey);
    const scheme = schemeOf(givenKey);
    const signature = bytesOf(givenSignature, "signature", encoding);
    if (key.kind === "ec" && scheme.dsaEncoding === "ieee-p1363" && signature.length !== 2 * key.curve.size) {
      throw nodeError(Error, "ERR_CRYPTO_OPERATION_FAILED", "Malformed signature");
    }
    return verifyHash(...this._finishFor(key), scheme, signature);
  }
}

export const createSign = (algorithm: string, options?: WritableOptions) => new Sign(algorithm, options);
export const createVerify = (algorithm: string, options?: WritableOptions) => new Verify(algorithm, options);

// ECDH and diffieHellman

import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateObject, validateString } from "../../internal/validate.ts";
import { bytesOf, encoded, joined, workLater } from "./arguments.ts";
import { CURVES, type Curve, curveNamed } from "./curve-table.ts";
import { agree, ecPrivateKey, ecPublicKey, generateEcKey, pointIn } from "./curves.ts";
import { opensslError } from "./errors.ts";
import type { EcKey } from "./keys/material.ts";
import { readPrivateKey, readPublicKey } from "./keys/read.ts";

const failed = (message: string) => nodeError(Error, "ERR_CRYPTO_OPERATION_FAILED", message);

function encodePoint(key: EcKey, encoding: unknown, format: unknown): Buffer | string {
  const form = format || "uncompressed";
  if (form === "uncompressed" || form === "compressed" || form === "hybrid")
    return encoded(pointIn(form, key), encoding);
  throw nodeError(TypeError, "ERR_CRYPTO_ECDH_INVALID_FORMAT", `Invalid ECDH format: ${format}`);
}

function readPoint(curve: Curve, point: unknown, encoding: unknown): EcKey {
  const key = ecPublicKey(curve, bytesOf(point, "key", encoding));
  if (key === undefined) throw failed("Failed to convert Buffer to EC_POINT");
  return key;
}

export class ECDH {
  readonly #curve: Curve;
  #key: EcKey | undefined;

  constructor(curve: unknown) {
    validateString(curve, "curve");
    this.#curve = curveNamed(curve);
  }

  static convertKey(key: unknown, curve: unknown, inputEncoding?: unknown, outputEncoding?: unknown, format?: unknown) {
    validateString(curve, "curve");
    return encodePoint(readPoint(curveNamed(curve), key, inputEncoding), outputEncoding, format);
  }

  generateKeys(encoding?: unknown, format?: unknown): Buffer | string {
    this.#key = generateEcKey(this.#curve);
    return this.getPublicKey(encoding, format);
  }

  getPublicKey(encoding?: unknown, format?: unknown): Buffer | string {
    if (!this.#key) throw failed("Failed to get ECDH public key");
    return encodePoint(this.#key, encoding, format);
  }

  getPrivateKey(encoding?: unknown): Buffer | string {
    const secret = this.#key?.secret;
    if (!secret) throw failed("Failed to get ECDH private key");
    // As in Node, a number without its leading zeros.
    return encoded(secret.subarray(secret.findIndex(Boolean)), encoding);
  }

  setPrivateKey(secret: unknown, encoding?: unknown): this {
    const key = ecPrivateKey(this.#curve, bytesOf(secret, "key", encoding));
    if (!key)
      throw nodeError(RangeError, "ERR_CRYPTO_INVALID_KEYTYPE", "Private key is not valid for specified curve.");
    this.#key = key;
    return this;
  }

  computeSecret(point: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Buffer | string {
    const other = ecPublicKey(this.#curve, bytesOf(point, "key", inputEncoding));
    if (!this.#key) throw nodeError(RangeError, "ERR_CRYPTO_INVALID_KEYPAIR", "Invalid key pair");
    if (other) return encoded(agree(this.#key, other), outputEncoding);
    throw nodeError(Error, "ERR_CRYPTO_ECDH_INVALID_PUBLIC_KEY", "Public key is not valid for specified curve");
  }
}

export const createECDH = (curve: string) => new ECDH(curve);

export const getCurves = () => CURVES.map(({ name }) => name);

export function diffieHellman(options: { privateKey?: unknown; publicKey?: unknown }, callback?: unknown) {
  validateObject(options, "options");
  for (const name of ["privateKey", "publicKey"] as const) {
    if (options[name] === undefined) throw invalidArgValue(`options.${name}`, undefined);
  }
  const own = readPrivateKey(options.privateKey, "options.privateKey");
  const other = readPublicKey(options.publicKey, "options.publicKey");
  if ((own.kind !== "ec" || other.kind !== "ec") && (own.kind !== "x25519" || other.kind !== "x25519")) {
    const message = `Incompatible key types for Diffie-Hellman: ${own.kind} and ${other.kind}`;
    throw nodeError(Error, "ERR_CRYPTO_INCOMPATIBLE_KEY", message);
  }
  const derive = () => {
    if (own.kind === "ec" && other.kind === "ec" && own.curve !== other.curve)
      throw opensslError("different parameters");
    return joined(agree(own, other));
  };
  return callback === undefined ? derive() : workLater(callback, () => [derive()]);
}

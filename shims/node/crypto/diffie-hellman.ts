// Diffie-Hellman modulo a prime. `exchange.ts` has it on curves.

import { bindOps } from "../../internal/core.ts";
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateInt32 } from "../../internal/validate.ts";
import { findEncoding } from "../buffer/encodings.ts";
import { BINARY_TYPES, bytesOf, encoded, isBinary, joined } from "./arguments.ts";
import { constants } from "./constants.ts";
import { toBytes, toNumber } from "./numbers.ts";
import { checkPrimeSync, generatePrimeSync } from "./primes.ts";

interface Party {
  prime: Uint8Array;
  generator: Uint8Array;
  secret: Uint8Array | undefined;
}

const ops = bindOps<{
  op_dh_group(name: string): Uint8Array;
  op_dh_keys(party: Party): [secret: Uint8Array, publicKey: Uint8Array];
  op_dh_secret(party: Party, other: Uint8Array): Uint8Array;
}>();

const MIN_PRIME_BITS = 512;

const missing = (message: string) => nodeError(Error, "ERR_CRYPTO_INVALID_STATE", message);
const badKey = (message: string) => nodeError(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", message);

abstract class Exchange {
  readonly #prime: bigint;
  readonly #generator: bigint;
  protected _secret: Uint8Array | undefined;
  protected _public: bigint | undefined;

  constructor(prime: bigint, generator: bigint) {
    if (generator < 2n) throw nodeError(Error, "ERR_OSSL_DH_BAD_GENERATOR", "bad generator");
    this.#prime = prime;
    this.#generator = generator;
  }

  get verifyError(): number {
    if (!checkPrimeSync(this.#prime)) return constants.DH_CHECK_P_NOT_PRIME;
    return checkPrimeSync(this.#prime >> 1n) ? 0 : constants.DH_CHECK_P_NOT_SAFE_PRIME;
  }

  get #party(): Party {
    return { prime: toBytes(this.#prime), generator: toBytes(this.#generator), secret: this._secret };
  }

  generateKeys(encoding?: unknown): Buffer | string {
    const party = this.#party;
    const [secret, publicKey] = ops.op_dh_keys(party);
    [this._secret, this._public] = [secret, toNumber(publicKey)];
    return encoded(toBytes(this._public, party.prime.length), encoding);
  }

  computeSecret(key: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Buffer | string {
    const other = toNumber(bytesOf(key, "key", inputEncoding));
    if (other < 2n) throw badKey("Supplied key is too small");
    if (other > this.#prime - 2n) throw badKey("Supplied key is too large");
    if (this._secret === undefined) throw missing("Cannot compute shared secret without a private key");
    return encoded(ops.op_dh_secret(this.#party, toBytes(other)), outputEncoding);
  }

  getPrime(encoding?: unknown): Buffer | string {
    return encoded(toBytes(this.#prime), encoding);
  }

  getGenerator(encoding?: unknown): Buffer | string {
    return encoded(toBytes(this.#generator), encoding);
  }

  getPublicKey(encoding?: unknown): Buffer | string {
    if (this._public === undefined) throw missing("No public key - did you forget to generate one?");
    return encoded(toBytes(this._public), encoding);
  }

  getPrivateKey(encoding?: unknown): Buffer | string {
    if (this._secret === undefined) throw missing("No private key - did you forget to generate one?");
    return encoded(this._secret.subarray(this._secret.findIndex(Boolean)), encoding);
  }
}

function primeOf(given: unknown, encoding: unknown): bigint {
  if (isBinary(given)) return toNumber(bytesOf(given, "key", encoding));
  if (typeof given !== "number") throw invalidArgType("sizeOrKey", ["number", ...BINARY_TYPES], given);
  validateInt32(given, "sizeOrKey");
  if (given < MIN_PRIME_BITS) throw nodeError(Error, "ERR_OSSL_DH_MODULUS_TOO_SMALL", "modulus too small");
  // With this remainder, 2 generates the subgroup of prime order.
  return generatePrimeSync(given, { safe: true, bigint: true, add: 24n, rem: 23n }) as bigint;
}

function generatorOf(given: unknown, encoding: unknown): bigint {
  if (isBinary(given)) return toNumber(bytesOf(given, "generator", encoding));
  if (!given) return 2n;
  if (typeof given !== "number") throw invalidArgType("generator", ["number", ...BINARY_TYPES], given);
  validateInt32(given, "generator");
  return BigInt(given);
}

export class DiffieHellman extends Exchange {
  /** The prime's encoding may be left out. */
  constructor(prime: unknown, ...rest: unknown[]) {
    const hasEncoding = !rest[0] || rest[0] === "buffer" || (typeof rest[0] === "string" && findEncoding(rest[0]));
    const [primeEncoding, generator, generatorEncoding] = hasEncoding ? rest : [undefined, ...rest];
    const base = generatorOf(generator, generatorEncoding);
    super(primeOf(prime, primeEncoding), base);
  }

  setPublicKey(key: unknown, encoding?: unknown): this {
    this._public = toNumber(bytesOf(key, "key", encoding));
    return this;
  }

  setPrivateKey(key: unknown, encoding?: unknown): this {
    this._secret = joined(bytesOf(key, "key", encoding));
    return this;
  }
}

export class DiffieHellmanGroup extends Exchange {
  constructor(name: unknown) {
    const prime = ops.op_dh_group(String(name).toLowerCase());
    if (prime.length === 0) throw nodeError(Error, "ERR_CRYPTO_UNKNOWN_DH_GROUP", "Unknown DH group");
    super(toNumber(prime), 2n);
  }

  override get verifyError(): number {
    return 0;
  }
}

export const createDiffieHellman = (prime: unknown, ...rest: unknown[]) => new DiffieHellman(prime, ...rest);
export const createDiffieHellmanGroup = (name: unknown) => new DiffieHellmanGroup(name);
export const getDiffieHellman = createDiffieHellmanGroup;

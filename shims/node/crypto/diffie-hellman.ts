// Diffie-Hellman modulo a prime. `exchange.ts` has it on curves.

import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateInt32 } from "../../internal/validate.ts";
import { findEncoding } from "../buffer/encodings.ts";
import { BINARY_TYPES, bytesOf, encoded, isBinary } from "./arguments.ts";
import { constants } from "./constants.ts";
import { bitLength, isProbablePrime, modPow, randomBelow, roundsForRandom, toBytes, toNumber } from "./numbers.ts";
import { generatePrimeSync } from "./primes.ts";

const MIN_PRIME_BITS = 512;

/** RFC 2409 and RFC 3526 define each prime by its size, and by what to add to the digits of pi within it. */
const GROUPS = new Map<string, [bits: bigint, offset: bigint]>([
  ["modp1", [768n, 149686n]],
  ["modp2", [1024n, 129093n]],
  ["modp5", [1536n, 741804n]],
  ["modp14", [2048n, 124476n]],
  ["modp15", [3072n, 1690314n]],
  ["modp16", [4096n, 240904n]],
  ["modp17", [6144n, 929484n]],
  ["modp18", [8192n, 4743158n]],
]);

/** Pi times two to the power of `bits`, by Machin's formula. */
function scaledPi(bits: bigint): bigint {
  const spareBits = 32n;
  const arccot = (x: bigint) => {
    let sum = 0n;
    for (let term = (1n << (bits + spareBits)) / x, n = 1n; term !== 0n; term /= -x * x, n += 2n) sum += term / n;
    return sum;
  };
  return (16n * arccot(5n) - 4n * arccot(239n)) >> spareBits;
}

const missing = (message: string) => nodeError(Error, "ERR_CRYPTO_INVALID_STATE", message);
const badKey = (message: string) => nodeError(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", message);

abstract class Exchange {
  readonly #prime: bigint;
  readonly #generator: bigint;
  protected _secret: bigint | undefined;
  protected _public: bigint | undefined;

  constructor(prime: bigint, generator: bigint) {
    if (generator < 2n) throw nodeError(Error, "ERR_OSSL_DH_BAD_GENERATOR", "bad generator");
    this.#prime = prime;
    this.#generator = generator;
  }

  get verifyError(): number {
    const rounds = roundsForRandom(bitLength(this.#prime));
    if (!isProbablePrime(this.#prime, rounds)) return constants.DH_CHECK_P_NOT_PRIME;
    return isProbablePrime(this.#prime >> 1n, rounds) ? 0 : constants.DH_CHECK_P_NOT_SAFE_PRIME;
  }

  #fullLength(number: bigint): Uint8Array {
    return toBytes(number, toBytes(this.#prime).length);
  }

  generateKeys(encoding?: unknown): Buffer | string {
    this._secret ??= 2n + randomBelow(this.#prime >> 1n);
    this._public = modPow(this.#generator, this._secret, this.#prime);
    return encoded(this.#fullLength(this._public), encoding);
  }

  computeSecret(key: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Buffer | string {
    const other = toNumber(bytesOf(key, "key", inputEncoding));
    if (other < 2n) throw badKey("Supplied key is too small");
    if (other > this.#prime - 2n) throw badKey("Supplied key is too large");
    if (this._secret === undefined) throw missing("Cannot compute shared secret without a private key");
    return encoded(this.#fullLength(modPow(other, this._secret, this.#prime)), outputEncoding);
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
    return encoded(toBytes(this._secret), encoding);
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
    this._secret = toNumber(bytesOf(key, "key", encoding));
    return this;
  }
}

export class DiffieHellmanGroup extends Exchange {
  constructor(name: unknown) {
    const group = GROUPS.get(String(name).toLowerCase());
    if (group === undefined) throw nodeError(Error, "ERR_CRYPTO_UNKNOWN_DH_GROUP", "Unknown DH group");
    const [bits, offset] = group;
    super(2n ** bits - 2n ** (bits - 64n) - 1n + ((scaledPi(bits - 130n) + offset) << 64n), 2n);
  }

  override get verifyError(): number {
    return 0;
  }
}

export const createDiffieHellman = (prime: unknown, ...rest: unknown[]) => new DiffieHellman(prime, ...rest);
export const createDiffieHellmanGroup = (name: unknown) => new DiffieHellmanGroup(name);
export const getDiffieHellman = createDiffieHellmanGroup;

// The arithmetic of RSA (RFC 8017, section 5), without padding.

import { invalidKeyType, opensslError } from "./errors.ts";
import type { RsaKey } from "./keys/material.ts";
import {
  bitLength,
  gcd,
  isProbablePrime,
  modInverse,
  modPow,
  randomBelow,
  randomBits,
  roundsForRandom,
  toBytes,
  toNumber,
} from "./numbers.ts";

export const MIN_MODULUS_BITS = 512;

export const sizeOf = (key: RsaKey) => Math.ceil(bitLength(key.n) / 8);

function inputFor(key: RsaKey, bytes: Uint8Array): bigint {
  if (bytes.length > sizeOf(key)) throw opensslError("data greater than mod len");
  const number = toNumber(bytes);
  if (number >= key.n) throw opensslError("data too large for modulus");
  return number;
}

export function applyPublic(key: RsaKey, bytes: Uint8Array): Uint8Array {
  return toBytes(modPow(inputFor(key, bytes), key.e, key.n), sizeOf(key));
}

const blindings = new WeakMap<RsaKey, [mask: bigint, unmask: bigint]>();

/** Squaring the last pair gives a new one, and spares an inversion. */
function nextBlinding(key: RsaKey): [mask: bigint, unmask: bigint] {
  let pair = blindings.get(key);
  while (pair === undefined) {
    const random = randomBelow(key.n);
    const inverse = modInverse(random, key.n);
    if (inverse !== undefined) pair = [modPow(random, key.e, key.n), inverse];
  }
  blindings.set(key, [pair[0] ** 2n % key.n, pair[1] ** 2n % key.n]);
  return pair;
}

/** The input is blinded, because the time that the arithmetic takes depends on its operands. */
export function applyPrivate(key: RsaKey, bytes: Uint8Array): Uint8Array {
  if (key.secret === undefined) throw invalidKeyType("public", "private");
  const { d, p, q, dp, dq, qi } = key.secret;
  const [mask, unmask] = nextBlinding(key);
  const blinded = (inputFor(key, bytes) * mask) % key.n;
  const [modP, modQ] = [modPow(blinded, dp, p), modPow(blinded, dq, q)];
  let result = modQ + q * (((modP + p - (modQ % p)) * qi) % p);
  // A wrong result from the two halves would give the primes away. It also comes of a key with more than two.
  if (modPow(result, key.e, key.n) !== blinded) result = modPow(blinded, d, key.n);
  return toBytes((result * unmask) % key.n, sizeOf(key));
}

function generatePrime(bits: number, e: bigint): bigint {
  while (true) {
    // With their top two bits set, two primes have a product of the full length.
    const candidate = randomBits(bits) | (3n << BigInt(bits - 2)) | 1n;
    if (gcd(candidate - 1n, e) === 1n && isProbablePrime(candidate, roundsForRandom(bits))) return candidate;
  }
}

/** `e` must be odd and above 1. */
export function generateRsaKey(bits: number, e: bigint): RsaKey {
  if (bits < MIN_MODULUS_BITS) throw opensslError("key size too small");
  while (true) {
    const [p, q] = [generatePrime(Math.ceil(bits / 2), e), generatePrime(Math.floor(bits / 2), e)];
    const d = modInverse(e, ((p - 1n) * (q - 1n)) / gcd(p - 1n, q - 1n));
    const qi = modInverse(q, p);
    if (d && qi) return { kind: "rsa", n: p * q, e, secret: { d, p, q, dp: d % (p - 1n), dq: d % (q - 1n), qi } };
  }
}

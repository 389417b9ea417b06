// Big integers, for RSA and primes.

import { bindOps } from "../../internal/core.ts";
import { decode } from "../buffer/encodings.ts";
import { randomFillSync } from "./random.ts";

const ops = bindOps<{ op_mod_pow(base: Uint8Array, exponent: Uint8Array, modulus: Uint8Array): Uint8Array }>();

export const toNumber = (bytes: Uint8Array) => BigInt(`0x0${decode(bytes, "hex")}`);

export const bitLength = (number: bigint) => (number === 0n ? 0 : number.toString(2).length);

/** Big-endian, with zeros in front up to `length`. */
export function toBytes(number: bigint, length = 0): Uint8Array {
  const hex = number.toString(16);
  return Uint8Array.fromHex(hex.padStart(Math.max(2 * length, hex.length + (hex.length % 2)), "0"));
}

export function modPow(base: bigint, exponent: bigint, modulus: bigint): bigint {
  return toNumber(ops.op_mod_pow(toBytes(base), toBytes(exponent), toBytes(modulus)));
}

export function gcd(first: bigint, second: bigint): bigint {
  let [larger, smaller] = [first, second];
  while (smaller !== 0n) [larger, smaller] = [smaller, larger % smaller];
  return larger;
}

/** Gives nothing if the two have a common factor. */
export function modInverse(number: bigint, modulus: bigint): bigint | undefined {
  let [remainder, next, factor, nextFactor] = [modulus, number % modulus, 0n, 1n];
  while (next !== 0n) {
    const quotient = remainder / next;
    [remainder, next] = [next, remainder - quotient * next];
    [factor, nextFactor] = [nextFactor, factor - quotient * nextFactor];
  }
  return remainder === 1n ? (factor + modulus) % modulus : undefined;
}

export const randomBits = (bits: number) =>
  BigInt.asUintN(bits, toNumber(randomFillSync(new Uint8Array(Math.ceil(bits / 8)))));

/** The 64 spare bits make the bias of the remainder negligible. */
export const randomBelow = (limit: bigint) => randomBits(bitLength(limit) + 64) % limit;

const SIEVE_LIMIT = 2048;
let smallPrimes: bigint[] | undefined;

function findSmallPrimes(): bigint[] {
  const primes: number[] = [];
  for (let number = 2; number < SIEVE_LIMIT; number++) {
    if (primes.every((prime) => number % prime !== 0)) primes.push(number);
  }
  return primes.map(BigInt);
}

/** Miller-Rabin: each round lets through at most a quarter of the bases, for any composite number. */
export function isProbablePrime(number: bigint, rounds: number): boolean {
  if (number < 2n) return false;
  smallPrimes ??= findSmallPrimes();
  const factor = smallPrimes.find((prime) => number % prime === 0n);
  if (factor !== undefined) return factor === number;

  const last = number - 1n;
  const twos = bitLength(last & -last) - 1;
  for (let round = 0; round < rounds; round++) {
    let power = modPow(2n + randomBelow(number - 3n), last >> BigInt(twos), number);
    if (power === 1n) continue;
    for (let squarings = 1; squarings < twos && power !== last; squarings++) power = (power * power) % number;
    if (power !== last) return false;
  }
  return true;
}

/** Large random candidates need far fewer rounds than a number that someone chose. */
export const roundsForRandom = (bits: number) => (bits >= 512 ? 8 : 64);

// What Web Crypto needs to know of an algorithm.

import type { Key } from "../keys/material.ts";
import type { KeyAlgorithm, KeyState, Usage } from "./crypto-key.ts";
import type { Parameters } from "./parameters.ts";

/** Its operations are given only keys that it has described itself. */
export interface Definition<K extends Key = Key> {
  name: string;
  kind: K["kind"];
  /** Those of a secret or private key. */
  usages: Usage[];
  publicUsages?: Usage[];
  /** Checks that the key suits the parameters, and gives the rest of its `algorithm`. */
  describe(key: K, parameters: Parameters): Omit<KeyAlgorithm, "name">;
  /** The values that `alg` may have in a JWK. The first is the one that is written. */
  jwkAlgorithms?(algorithm: KeyAlgorithm): string[];
  /** The bits in a secret key that is generated or derived. Absent where keys can only be imported. */
  secretLength?(parameters: Parameters): number;
  generatePair?(parameters: Parameters): K;
  encrypt?(state: KeyState<K>, parameters: Parameters, data: Uint8Array): Uint8Array;
  decrypt?(state: KeyState<K>, parameters: Parameters, data: Uint8Array): Uint8Array;
  sign?(state: KeyState<K>, parameters: Parameters, data: Uint8Array): Uint8Array;
  verify?(state: KeyState<K>, parameters: Parameters, data: Uint8Array, signature: Uint8Array): boolean;
  deriveBits?(state: KeyState<K>, parameters: Parameters, bits: number | null): Uint8Array;
}

export const CIPHER_USAGES: Usage[] = ["encrypt", "decrypt", "wrapKey", "unwrapKey"];
export const DERIVE_USAGES: Usage[] = ["deriveKey", "deriveBits"];

/** The part of a JWK's `alg` that names the hash: "256" for SHA-256. SHA-3 has none. */
export const hashSuffixes = ({ hash }: KeyAlgorithm) => (hash?.name.startsWith("SHA-") ? [hash.name.slice(4)] : []);

/** The first `bits` of `bytes`, with zeros in the rest of the last byte. */
export function firstBits(bytes: Uint8Array, bits: number): Uint8Array {
  const kept = new Uint8Array(bytes.subarray(0, Math.ceil(bits / 8)));
  if (bits % 8 !== 0) kept[kept.length - 1] &= 0xff00 >> (bits % 8);
  return kept;
}

// What a key is made of, and which KeyObject or CryptoKey holds it.

import type { Algorithm } from "../algorithms.ts";
import { BINARY_TYPES, bytesOf } from "../arguments.ts";
import type { Curve } from "../curve-table.ts";
import { invalidKeyType } from "../errors.ts";
import { cryptoKeys, keyObjects } from "./registry.ts";

export interface SecretKey {
  kind: "secret";
  secret: Uint8Array;
}

/** OpenSSL keeps its key as long as this object lives. A key's public part shares it. */
export interface Handle {
  id: number;
}

export interface PssParameters {
  digest: Algorithm;
  maskDigest: Algorithm;
  saltLength: number;
}

export interface RsaKey {
  handle: Handle;
  kind: "rsa";
  bits: number;
  n: Uint8Array;
  e: Uint8Array;
  /** Marks a key of the type rsa-pss, which may also fix the parameters. */
  pss?: { fixed?: PssParameters };
  /** The other numbers, in the order of PKCS #1. */
  secret?: Uint8Array[];
}

export interface EcKey {
  handle: Handle;
  kind: "ec";
  curve: Curve;
  /** Uncompressed, and known to be on the curve. */
  point: Uint8Array;
  secret?: Uint8Array;
}

export interface Curve25519Key {
  handle: Handle;
  kind: "ed25519" | "x25519";
  point: Uint8Array;
  secret?: Uint8Array;
}

export type AsymmetricKey = RsaKey | EcKey | Curve25519Key;
export type Key = SecretKey | AsymmetricKey;

export function typeOf(key: Key): "secret" | "private" | "public" {
  if (key.kind === "secret") return "secret";
  return key.secret === undefined ? "public" : "private";
}

export const keyTypeOf = (key: Key) => (key.kind === "rsa" && key.pss ? "rsa-pss" : key.kind);

export const publicPart = (key: AsymmetricKey): AsymmetricKey => ({ ...key, secret: undefined });

export const heldKey = (holder: unknown) => keyObjects.get(holder as object) ?? cryptoKeys.get(holder as object);

export function secretBytes(value: unknown, name: string, encoding?: unknown): Uint8Array {
  const key = heldKey(value);
  if (key === undefined) return bytesOf(value, name, encoding, [...BINARY_TYPES, "KeyObject", "CryptoKey"]);
  if (key.kind !== "secret") throw invalidKeyType(typeOf(key), "secret");
  return key.secret;
}

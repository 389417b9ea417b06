// What a key is made of, and which KeyObject or CryptoKey holds it.

import { BINARY_TYPES, bytesOf } from "../arguments.ts";
import type { Curve } from "../curves.ts";
import { invalidKeyType } from "../errors.ts";
import type { PssParameters } from "./digest-identifiers.ts";
import { cryptoKeys, keyObjects } from "./registry.ts";

export interface SecretKey {
  kind: "secret";
  secret: Uint8Array;
}

/** The names are those of JWK. */
export interface RsaKey {
  kind: "rsa";
  n: bigint;
  e: bigint;
  /** Marks a key of the type rsa-pss, which may also fix the parameters. */
  pss?: { fixed?: PssParameters };
  secret?: Record<(typeof RSA_SECRETS)[number], bigint>;
}

export interface EcKey {
  kind: "ec";
  curve: Curve;
  /** Uncompressed, and known to be on the curve. */
  point: Uint8Array;
  secret?: Uint8Array;
}

export interface Curve25519Key {
  kind: "ed25519" | "x25519";
  point: Uint8Array;
  secret?: Uint8Array;
}

export type AsymmetricKey = RsaKey | EcKey | Curve25519Key;
export type Key = SecretKey | AsymmetricKey;

/** In the order of PKCS #1. */
export const RSA_SECRETS = ["d", "p", "q", "dp", "dq", "qi"] as const;

/** Gives nothing for numbers with which the arithmetic could not be done at all. */
export function rsaKey(n: bigint, e: bigint, secrets?: bigint[]): RsaKey | undefined {
  if (n < 3n || e === 0n || secrets?.includes(0n)) return undefined;
  if (secrets === undefined) return { kind: "rsa", n, e };
  const [d, p, q, dp, dq, qi] = secrets;
  return { kind: "rsa", n, e, secret: { d, p, q, dp, dq, qi } };
}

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

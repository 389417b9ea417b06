// Makes and checks signatures with keys and options that have been read.

import { bindOps } from "../../internal/core.ts";
import { type Algorithm, SHA256 } from "./algorithms.ts";
import { constants } from "./constants.ts";
import { digestOf } from "./digest.ts";
import { opensslError } from "./errors.ts";
import type { AsymmetricKey, EcKey, RsaKey } from "./keys/material.ts";

/** As in `ops/crypto/public_key.rs`. */
interface NativeScheme {
  padding?: number;
  digest?: string;
  saltLength?: number;
  isRaw?: boolean;
}

const ops = bindOps<{
  op_key_sign(id: number, scheme: NativeScheme, data: Uint8Array): Uint8Array;
  op_key_verify(id: number, scheme: NativeScheme, data: Uint8Array, signature: Uint8Array): boolean;
}>();

export interface Scheme {
  padding?: number;
  saltLength?: number;
  dsaEncoding?: "der" | "ieee-p1363";
}

function nativeScheme(key: RsaKey | EcKey, { name: digest }: Algorithm, scheme: Scheme): NativeScheme {
  if (key.kind === "ec") return { isRaw: scheme.dsaEncoding === "ieee-p1363" };
  const { RSA_PKCS1_PADDING, RSA_PKCS1_PSS_PADDING, RSA_PSS_SALTLEN_AUTO } = constants;
  const { padding = key.pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING } = scheme;
  if (padding !== RSA_PKCS1_PSS_PADDING) return { padding, digest };
  return { padding, digest, saltLength: scheme.saltLength ?? key.pss?.fixed?.saltLength ?? RSA_PSS_SALTLEN_AUTO };
}

export function signHash(key: RsaKey | EcKey, digest: Algorithm, hash: Uint8Array, scheme: Scheme): Uint8Array {
  return ops.op_key_sign(key.handle.id, nativeScheme(key, digest, scheme), hash);
}

export function verifyHash(
  key: RsaKey | EcKey,
  digest: Algorithm,
  hash: Uint8Array,
  scheme: Scheme,
  signature: Uint8Array,
): boolean {
  return ops.op_key_verify(key.handle.id, nativeScheme(key, digest, scheme), hash, signature);
}

export const signsHashes = (key: AsymmetricKey): key is RsaKey | EcKey => key.kind === "rsa" || key.kind === "ec";

const usualDigest = (key: RsaKey | EcKey) => (key.kind === "rsa" && key.pss?.fixed?.digest) || SHA256;

function requireEd25519(key: AsymmetricKey, digest: Algorithm | undefined): void {
  if (key.kind !== "ed25519") throw opensslError("operation not supported for this keytype");
  if (digest !== undefined) throw opensslError("invalid digest");
}

export function signMessage(key: AsymmetricKey, digest: Algorithm | undefined, message: Uint8Array, scheme: Scheme) {
  if (signsHashes(key)) {
    const used = digest ?? usualDigest(key);
    return signHash(key, used, digestOf(used, message), scheme);
  }
  requireEd25519(key, digest);
  return ops.op_key_sign(key.handle.id, {}, message);
}

export function verifyMessage(
  key: AsymmetricKey,
  digest: Algorithm | undefined,
  message: Uint8Array,
  scheme: Scheme,
  signature: Uint8Array,
): boolean {
  if (signsHashes(key)) {
    const used = digest ?? usualDigest(key);
    return verifyHash(key, used, digestOf(used, message), scheme, signature);
  }
  requireEd25519(key, digest);
  return ops.op_key_verify(key.handle.id, {}, message, signature);
}

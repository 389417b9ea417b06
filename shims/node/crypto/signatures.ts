// Makes and checks signatures with keys and options that have been read.

import { bindOps } from "../../internal/core.ts";
import { notSupported } from "../../internal/errors.ts";
import { type Algorithm, SHA256 } from "./algorithms.ts";
import { joined } from "./arguments.ts";
import { constants } from "./constants.ts";
import { areEqual, digestOf } from "./digest.ts";
import { invalidKeyType, opensslError, USE_A_COMMAND } from "./errors.ts";
import * as der from "./keys/der.ts";
import type { PssParameters } from "./keys/digest-identifiers.ts";
import type { AsymmetricKey, EcKey, RsaKey } from "./keys/material.ts";
import { toBytes, toNumber } from "./numbers.ts";
import { signPkcs1, signPss, verifyPkcs1, verifyPss } from "./rsa-padding.ts";

const ops = bindOps<{
  op_ec_sign(curve: string, secret: Uint8Array, hash: Uint8Array): Uint8Array;
  op_ec_verify(curve: string, point: Uint8Array, hash: Uint8Array, signature: Uint8Array): boolean;
  op_ed25519_sign(seed: Uint8Array, message: Uint8Array): Uint8Array;
  op_ed25519_verify(point: Uint8Array, message: Uint8Array, signature: Uint8Array): boolean;
}>();

export interface Scheme {
  padding?: number;
  saltLength?: number;
  maskDigest?: Algorithm;
  dsaEncoding?: "der" | "ieee-p1363";
}

/** Gives nothing if the padding is that of PKCS #1 v1.5. */
function pssOf({ pss }: RsaKey, digest: Algorithm, scheme: Scheme): PssParameters | undefined {
  const { RSA_PKCS1_PADDING, RSA_PKCS1_PSS_PADDING, RSA_PSS_SALTLEN_AUTO, RSA_PSS_SALTLEN_DIGEST } = constants;
  const { padding = pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING } = scheme;
  if (padding === RSA_PKCS1_PADDING && !pss) return undefined;
  if (padding === constants.RSA_X931_PADDING) throw notSupported("RSA_X931_PADDING", USE_A_COMMAND);
  if (padding !== RSA_PKCS1_PSS_PADDING) throw opensslError("illegal or unsupported padding mode");
  const fixed = pss?.fixed;
  const { maskDigest = fixed?.maskDigest ?? digest, saltLength = fixed?.saltLength ?? RSA_PSS_SALTLEN_AUTO } = scheme;
  if (fixed && fixed.digest.name !== digest.name) throw opensslError("digest not allowed");
  const length = saltLength === RSA_PSS_SALTLEN_DIGEST ? digest.length : saltLength;
  if (fixed && length >= 0 && length < fixed.saltLength) throw opensslError("pss saltlen too small");
  return { digest, maskDigest, saltLength };
}

function secretOf(key: { secret?: Uint8Array }): Uint8Array {
  if (key.secret === undefined) throw invalidKeyType("public", "private");
  return key.secret;
}

function toDer(signature: Uint8Array): Uint8Array {
  const halves = [signature.subarray(0, signature.length / 2), signature.subarray(signature.length / 2)];
  return der.sequence(...halves.map((half) => der.integer(toNumber(half))));
}

/** Gives nothing unless the encoding is the one that DER allows, so that no signature has a second form. */
function fromDer(signature: Uint8Array, size: number): Uint8Array | undefined {
  const raw = der.attempt(() => {
    const numbers = new der.Reader(signature).sequence();
    return joined(toBytes(numbers.integer(), size), toBytes(numbers.integer(), size));
  });
  return raw && areEqual(toDer(raw), signature) ? raw : undefined;
}

export function signHash(key: RsaKey | EcKey, digest: Algorithm, hash: Uint8Array, scheme: Scheme): Uint8Array {
  if (key.kind === "rsa") {
    const pss = pssOf(key, digest, scheme);
    return pss ? signPss(key, pss, hash) : signPkcs1(key, digest, hash);
  }
  const signature = ops.op_ec_sign(key.curve.name, secretOf(key), hash);
  if (signature.length === 0) throw new Error("The system gave no random bytes for a signature");
  return scheme.dsaEncoding === "ieee-p1363" ? signature : toDer(signature);
}

export function verifyHash(
  key: RsaKey | EcKey,
  digest: Algorithm,
  hash: Uint8Array,
  scheme: Scheme,
  signature: Uint8Array,
) {
  if (key.kind === "rsa") {
    const pss = pssOf(key, digest, scheme);
    return pss ? verifyPss(key, pss, hash, signature) : verifyPkcs1(key, digest, hash, signature);
  }
  const raw = scheme.dsaEncoding === "ieee-p1363" ? signature : fromDer(signature, key.curve.size);
  return raw !== undefined && ops.op_ec_verify(key.curve.name, key.point, hash, raw);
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
  return ops.op_ed25519_sign(secretOf(key), message);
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
  return ops.op_ed25519_verify(key.point, message, signature);
}

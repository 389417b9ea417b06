// Keys on elliptic curves: making them, checking them, and agreeing on a secret.

import { bindOps } from "../../internal/core.ts";
import { nodeError, notSupported } from "../../internal/errors.ts";
import { joined } from "./arguments.ts";
import { USE_A_COMMAND } from "./errors.ts";
import type { Curve25519Key, EcKey } from "./keys/material.ts";
import { randomFillSync } from "./random.ts";

/** Given a bad key, each returns no bytes. */
const ops = bindOps<{
  op_ec_generate(curve: string): Uint8Array;
  op_ec_public(curve: string, secret: Uint8Array): Uint8Array;
  op_ec_uncompress(curve: string, point: Uint8Array): Uint8Array;
  op_ec_agree(curve: string, secret: Uint8Array, point: Uint8Array): Uint8Array;
  op_ed25519_public(seed: Uint8Array): Uint8Array;
  op_x25519(secret: Uint8Array, point: Uint8Array): Uint8Array;
}>();

export interface Curve {
  /** OpenSSL's name. */
  name: string;
  jwkName: string;
  oid: string;
  /** The bytes in a coordinate or a secret. */
  size: number;
}

export const CURVES: Curve[] = [
  { name: "prime256v1", jwkName: "P-256", oid: "1.2.840.10045.3.1.7", size: 32 },
  { name: "secp256k1", jwkName: "secp256k1", oid: "1.3.132.0.10", size: 32 },
  { name: "secp384r1", jwkName: "P-384", oid: "1.3.132.0.34", size: 48 },
  { name: "secp521r1", jwkName: "P-521", oid: "1.3.132.0.35", size: 66 },
];

export const CURVE25519_SIZE = 32;
const X25519_BASE_POINT = Uint8Array.from({ length: CURVE25519_SIZE }, (_, index) => (index === 0 ? 9 : 0));

/** The first byte of a point, to which the first and the last add whether `y` is odd. */
export const POINT_FORMS = { compressed: 2, uncompressed: 4, hybrid: 6 };

export const absentCurve = (name: string) =>
  notSupported(`The curve ${name}`, `use one of crypto.getCurves(), or ${USE_A_COMMAND}`);

export function curveNamed(name: string): Curve {
  const curve = CURVES.find((curve) => curve.name === name || curve.jwkName === name);
  if (curve) return curve;
  if (/^(sec[pt]\d{3}[kr][12]|prime\d{3}v|brainpoolP|c2[pt]nb|wap-|SM2|[PKB]-\d{3})/.test(name))
    throw absentCurve(name);
  throw nodeError(TypeError, "ERR_CRYPTO_INVALID_CURVE", "Invalid EC curve name");
}

const unlessEmpty = (bytes: Uint8Array) => (bytes.length > 0 ? bytes : undefined);

/** Gives nothing if the point is not on the curve. */
export function ecPublicKey(curve: Curve, given: Uint8Array): EcKey | undefined {
  const isHybrid = given[0] === POINT_FORMS.hybrid + (given[given.length - 1] & 1);
  const form = isHybrid ? POINT_FORMS.uncompressed : given[0];
  if (form !== POINT_FORMS.uncompressed && (form & ~1) !== POINT_FORMS.compressed) return undefined;
  const point = unlessEmpty(ops.op_ec_uncompress(curve.name, joined([form], given.subarray(1))));
  return point && { kind: "ec", curve, point };
}

/** Gives nothing if the number is zero or too large for the curve. */
export function ecPrivateKey(curve: Curve, number: Uint8Array): EcKey | undefined {
  const digits = number.subarray(number.findIndex(Boolean));
  if (digits.length > curve.size) return undefined;
  const secret = joined(new Uint8Array(curve.size - digits.length), digits);
  const point = unlessEmpty(ops.op_ec_public(curve.name, secret));
  return point && { kind: "ec", curve, point, secret };
}

export function generateEcKey(curve: Curve): EcKey {
  const key = ecPrivateKey(curve, ops.op_ec_generate(curve.name));
  if (key === undefined) throw new Error("The system gave no random bytes for a key");
  return key;
}

export function pointIn(form: keyof typeof POINT_FORMS, { curve, point }: EcKey): Uint8Array {
  if (form === "uncompressed") return point;
  const coordinates = point.subarray(1, form === "compressed" ? 1 + curve.size : undefined);
  return joined([POINT_FORMS[form] + (point[point.length - 1] & 1)], coordinates);
}

type Kind = Curve25519Key["kind"];

export function curve25519PublicKey(kind: Kind, point: Uint8Array): Curve25519Key | undefined {
  return point.length === CURVE25519_SIZE ? { kind, point: joined(point) } : undefined;
}

function withPoint(kind: Kind, secret: Uint8Array): Curve25519Key {
  const point = kind === "ed25519" ? ops.op_ed25519_public(secret) : ops.op_x25519(secret, X25519_BASE_POINT);
  return { kind, point, secret };
}

export function curve25519PrivateKey(kind: Kind, secret: Uint8Array): Curve25519Key | undefined {
  return secret.length === CURVE25519_SIZE ? withPoint(kind, joined(secret)) : undefined;
}

export const generateCurve25519Key = (kind: Kind) => withPoint(kind, randomFillSync(new Uint8Array(CURVE25519_SIZE)));

/** For two keys on one curve. Gives nothing if the other's point would make the secret predictable. */
export function agree(own: EcKey | Curve25519Key, other: EcKey | Curve25519Key): Uint8Array | undefined {
  if (own.secret === undefined) return undefined;
  return unlessEmpty(
    own.kind === "ec"
      ? ops.op_ec_agree(own.curve.name, own.secret, other.point)
      : ops.op_x25519(own.secret, other.point),
  );
}

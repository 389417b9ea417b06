// Keys on elliptic curves: making them, and agreeing on a secret.

import { bindOps } from "../../internal/core.ts";
import { joined } from "./arguments.ts";
import type { Curve } from "./curve-table.ts";
import type { Curve25519Key, EcKey } from "./keys/material.ts";
import { makeKey, tryMakeKey } from "./keys/native.ts";

const ops = bindOps<{ op_key_agree(own: number, other: number): Uint8Array }>();

/** The first byte of a point, to which the first and the last add whether `y` is odd. */
export const POINT_FORMS = { compressed: 2, uncompressed: 4, hybrid: 6 };

/** Gives nothing if the point is not on the curve. */
export const ecPublicKey = (curve: Curve, point: Uint8Array) => tryMakeKey<EcKey>({ publicEc: [curve.nid, point] });

/** Gives nothing if the number is zero or too large for the curve. */
export const ecPrivateKey = (curve: Curve, secret: Uint8Array) => tryMakeKey<EcKey>({ privateEc: [curve.nid, secret] });

export const generateEcKey = (curve: Curve) => makeKey({ newEc: curve.nid }) as EcKey;

export function pointIn(form: keyof typeof POINT_FORMS, { curve, point }: EcKey): Uint8Array {
  if (form === "uncompressed") return point;
  const coordinates = point.subarray(1, form === "compressed" ? 1 + curve.size : undefined);
  return joined([POINT_FORMS[form] + (point[point.length - 1] & 1)], coordinates);
}

type Kind = Curve25519Key["kind"];
const NIDS = { x25519: 1034, ed25519: 1087 };

export const curve25519PublicKey = (kind: Kind, point: Uint8Array) =>
  tryMakeKey<Curve25519Key>({ publicRaw: [NIDS[kind], point] });

export const curve25519PrivateKey = (kind: Kind, secret: Uint8Array) =>
  tryMakeKey<Curve25519Key>({ privateRaw: [NIDS[kind], secret] });

export const generateCurve25519Key = (kind: Kind) => makeKey({ newRaw: NIDS[kind] }) as Curve25519Key;

/** Throws if the curves differ, or the other's point would make the secret predictable. */
export const agree = (own: EcKey | Curve25519Key, other: EcKey | Curve25519Key) =>
  ops.op_key_agree(own.handle.id, other.handle.id);

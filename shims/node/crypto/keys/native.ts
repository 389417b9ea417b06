// Has OpenSSL make a key, which stays in the worker, and describes it.

import { bindOps } from "../../../internal/core.ts";
import { notSupported } from "../../../internal/errors.ts";
import { digestNamed } from "../arguments.ts";
import { absentCurve, CURVES } from "../curve-table.ts";
import { USE_A_COMMAND } from "../errors.ts";
import type { AsymmetricKey, Handle } from "./material.ts";

interface NativePss {
  digest: string | null;
  maskDigest: string | null;
  saltLength: number;
}

/** As in `ops/crypto/key_forms.rs`. A curve and a type of key are given by OpenSSL's numbers. */
export type Source =
  | { spki: Uint8Array }
  | { publicPkcs1: Uint8Array }
  | { certificate: Uint8Array }
  | { privateDer: [Uint8Array, passphrase: Uint8Array | undefined] }
  | { privatePem: [Uint8Array, passphrase: Uint8Array | undefined] }
  | { publicRsa: Uint8Array[] }
  | { privateRsa: Uint8Array[] }
  | { publicEc: [curve: number, point: Uint8Array] }
  | { privateEc: [curve: number, secret: Uint8Array] }
  | { publicRaw: [type: number, point: Uint8Array] }
  | { privateRaw: [type: number, secret: Uint8Array] }
  | { newRsa: { bits: number; exponent: Uint8Array; isPss: boolean; pss?: NativePss } }
  | { newEc: number }
  | { newRaw: number };

interface Description {
  id: number;
  kind: string;
  bits: number;
  curve: string | null;
  pss: NativePss | null;
  public: Uint8Array[];
  private: Uint8Array[];
}

const ops = bindOps<{
  op_key_make(owner: Handle, source: Source): Description;
  op_keys_match(first: number, second: number): boolean;
}>();

const pssDigest = (name: string | null) => digestNamed(name ?? "sha1", "digest");

export function makeKey(source: Source): AsymmetricKey {
  const handle = { id: 0 };
  const { id, kind, bits, curve: name, pss, public: shown, private: secrets } = ops.op_key_make(handle, source);
  handle.id = id;
  if (kind === "rsa" || kind === "rsa-pss") {
    const [n, e] = shown;
    const key = { handle, kind: "rsa", bits, n, e, secret: secrets.length > 0 ? secrets : undefined } as const;
    const fixed = pss && { ...pss, digest: pssDigest(pss.digest), maskDigest: pssDigest(pss.maskDigest) };
    return kind === "rsa" ? key : { ...key, pss: { fixed: fixed ?? undefined } };
  }
  const halves = { handle, point: shown[0], secret: secrets.at(0) };
  if (kind === "ed25519" || kind === "x25519") return { ...halves, kind };
  if (kind !== "ec") throw notSupported(`A key of type ${kind}`, `use rsa, ec, ed25519 or x25519, or ${USE_A_COMMAND}`);
  const curve = CURVES.find((curve) => curve.name === name);
  if (curve === undefined) throw absentCurve(name ?? "given by explicit parameters");
  return { ...halves, kind, curve };
}

/** Gives nothing if OpenSSL refuses the source. */
export function tryMakeKey<Made extends AsymmetricKey>(source: Source): Made | undefined {
  try {
    return makeKey(source) as Made;
  } catch (error) {
    if (/^ERR_(OSSL_|CRYPTO_OPERATION_FAILED)/.test(String((error as NodeJS.ErrnoException).code))) return undefined;
    throw error;
  }
}

export const haveSamePublicHalf = (first: AsymmetricKey, second: AsymmetricKey) =>
  ops.op_keys_match(first.handle.id, second.handle.id);

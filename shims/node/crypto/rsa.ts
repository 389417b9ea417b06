// Makes RSA keys, and encrypts with them.

import { bindOps } from "../../internal/core.ts";
import type { Algorithm } from "./algorithms.ts";
import { constants } from "./constants.ts";
import type { RsaKey } from "./keys/material.ts";
import { makeKey } from "./keys/native.ts";
import { toBytes } from "./numbers.ts";

export type Operation = "publicEncrypt" | "privateDecrypt" | "privateEncrypt" | "publicDecrypt";

interface Padding {
  padding: number;
  digest?: string;
  maskDigest?: string;
  label?: Uint8Array;
}

const ops = bindOps<{
  op_rsa_apply(id: number, operation: Operation, padding: Padding, data: Uint8Array): Uint8Array;
}>();

export const oaep = (digest: Algorithm, maskDigest: Algorithm, label: Uint8Array): Padding => ({
  padding: constants.RSA_PKCS1_OAEP_PADDING,
  digest: digest.name,
  maskDigest: maskDigest.name,
  label,
});

export const applyRsa = (key: RsaKey, operation: Operation, padding: Padding, data: Uint8Array) =>
  ops.op_rsa_apply(key.handle.id, operation, padding, data);

export function generateRsaKey(bits: number, exponent: bigint, kind?: RsaKey["pss"]): RsaKey {
  const fixed = kind?.fixed;
  const pss = fixed && { ...fixed, digest: fixed.digest.name, maskDigest: fixed.maskDigest.name };
  return makeKey({ newRsa: { bits, exponent: toBytes(exponent), isPss: kind !== undefined, pss } }) as RsaKey;
}

// Writes keys as SubjectPublicKeyInfo, PKCS #8, PKCS #1 and SEC 1.

import { bindOps } from "../../../internal/core.ts";
import type { AsymmetricKey } from "./material.ts";

export type Structure = "spki" | "pkcs8" | "pkcs1" | "sec1";

export interface Encryption {
  /** OpenSSL's number for the cipher. */
  nid: number;
  passphrase: Uint8Array;
}

const ops = bindOps<{
  op_key_write(id: number, structure: Structure | "publicPkcs1", encryption?: Encryption): Uint8Array;
}>();

/** Gives DER, except that PKCS #1 and SEC 1 can be encrypted only as PEM. */
export function writeStructure(structure: Structure, key: AsymmetricKey, encryption?: Encryption): Uint8Array {
  return ops.op_key_write(key.handle.id, structure === "pkcs1" && !key.secret ? "publicPkcs1" : structure, encryption);
}

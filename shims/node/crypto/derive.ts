// The key derivation functions, on bytes that have been checked.

import { bindOps } from "../../internal/core.ts";
import { Bytes } from "../buffer/bytes.ts";
import type { Algorithm } from "./algorithms.ts";

const ops = bindOps<{
  op_pbkdf2(digest: string, password: Uint8Array, salt: Uint8Array, count: number, key: Uint8Array): void;
  op_scrypt(password: Uint8Array, salt: Uint8Array, N: number, r: number, p: number, key: Uint8Array): void;
  op_hkdf(digest: string, secret: Uint8Array, salt: Uint8Array, info: Uint8Array, key: Uint8Array): void;
}>();

export const MAX_HKDF_BLOCKS = 255;

export function derivePbkdf2(digest: Algorithm, password: Uint8Array, salt: Uint8Array, count: number, length: number) {
  const key = new Bytes(length);
  if (length > 0) ops.op_pbkdf2(digest.name, password, salt, count, key);
  return key;
}

export function deriveScrypt(password: Uint8Array, salt: Uint8Array, N: number, r: number, p: number, length: number) {
  const key = new Bytes(length);
  if (length > 0) ops.op_scrypt(password, salt, N, r, p, key);
  return key;
}

export function deriveHkdf(digest: Algorithm, secret: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number) {
  const key = new Bytes(length);
  if (length > 0) ops.op_hkdf(digest.name, secret, salt, info, key);
  return key;
}

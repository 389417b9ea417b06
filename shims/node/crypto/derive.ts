// The key derivation functions, on bytes that have been checked.

import { bindOps } from "../../internal/core.ts";
import { Bytes } from "../buffer/bytes.ts";
import type { Algorithm } from "./algorithms.ts";
import { joined, NO_BYTES } from "./arguments.ts";
import { hmacOf } from "./digest.ts";

const ops = bindOps<{
  op_pbkdf2(
    digest: string,
    length: number,
    password: Uint8Array,
    salt: Uint8Array,
    count: number,
    key: Uint8Array,
  ): void;
  op_scrypt(password: Uint8Array, salt: Uint8Array, logCost: number, r: number, p: number, key: Uint8Array): void;
}>();

export const MAX_HKDF_BLOCKS = 255;

export function derivePbkdf2(digest: Algorithm, password: Uint8Array, salt: Uint8Array, count: number, length: number) {
  const key = new Bytes(length);
  ops.op_pbkdf2(digest.name, digest.length, password, salt, count, key);
  return key;
}

export function deriveScrypt(password: Uint8Array, salt: Uint8Array, N: number, r: number, p: number, length: number) {
  const key = new Bytes(length);
  if (length > 0) ops.op_scrypt(password, salt, Math.log2(N), r, p, key);
  return key;
}

/** RFC 5869. */
export function deriveHkdf(digest: Algorithm, secret: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number) {
  const extracted = hmacOf(digest, salt, secret);
  const blocks: Uint8Array[] = [];
  while (blocks.length * digest.length < length) {
    blocks.push(hmacOf(digest, extracted, joined(blocks.at(-1) ?? NO_BYTES, info, [blocks.length + 1])));
  }
  return joined(joined(...blocks).subarray(0, length));
}

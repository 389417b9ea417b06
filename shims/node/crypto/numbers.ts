// Big integers, between JavaScript's type and the big-endian bytes that OpenSSL takes.

import { decode } from "../buffer/encodings.ts";

export const toNumber = (bytes: Uint8Array) => BigInt(`0x0${decode(bytes, "hex")}`);

export const bitLength = (number: bigint) => (number === 0n ? 0 : number.toString(2).length);

/** With zeros in front up to `length`. */
export function toBytes(number: bigint, length = 0): Uint8Array {
  const hex = number.toString(16);
  return Uint8Array.fromHex(hex.padStart(Math.max(2 * length, hex.length + (hex.length % 2)), "0"));
}

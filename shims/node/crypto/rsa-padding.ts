// The schemes that make RSA safe to encrypt and sign with (RFC 8017, sections 7 to 9).

import { type Algorithm, SHA256 } from "./algorithms.ts";
import { bytesOf, joined } from "./arguments.ts";
import { constants } from "./constants.ts";
import { areEqual, digestOf, hmacOf } from "./digest.ts";
import { opensslError } from "./errors.ts";
import * as der from "./keys/der.ts";
import { type PssParameters, writeDigest } from "./keys/digest-identifiers.ts";
import type { RsaKey } from "./keys/material.ts";
import { bitLength, toBytes, toNumber } from "./numbers.ts";
import { randomFillSync } from "./random.ts";
import { applyPrivate, applyPublic, sizeOf } from "./rsa.ts";

/** PKCS #1 v1.5 puts at least this much before a message: two bytes, eight of filler, and a zero. */
const PKCS1_OVERHEAD = 11;
const PSS_TRAILER = 0xbc;

const zeros = (length: number) => new Uint8Array(length);

/** Masks `data` in place with MGF1. */
function mask(data: Uint8Array, seed: Uint8Array, digest: Algorithm): Uint8Array {
  for (let start = 0; start < data.length; start += digest.length) {
    const block = digestOf(digest, joined(seed, toBytes(BigInt(start / digest.length), 4)));
    for (let index = 0; index < block.length && start + index < data.length; index++)
      data[start + index] ^= block[index];
  }
  return data;
}

/** The index of the first byte from `start` on that passes the test, or 0. It always reads them all. */
function firstIndex(bytes: Uint8Array, start: number, test: (byte: number) => boolean): number {
  let found = 0;
  for (let index = start; index < bytes.length; index++)
    found |= -(Number(found === 0) & Number(test(bytes[index]))) & index;
  return found;
}

export interface Oaep {
  digest: Algorithm;
  maskDigest: Algorithm;
  label: Uint8Array;
}

export function encryptOaep(key: RsaKey, { digest, maskDigest, label }: Oaep, message: Uint8Array): Uint8Array {
  const filler = sizeOf(key) - message.length - 2 * digest.length - 2;
  if (filler < 0) throw opensslError("data too large for key size");
  const seed = randomFillSync(zeros(digest.length));
  const body = mask(joined(digestOf(digest, label), zeros(filler), [1], message), seed, maskDigest);
  return applyPublic(key, joined([0], mask(seed, body, maskDigest), body));
}

export function decryptOaep(key: RsaKey, { digest, maskDigest, label }: Oaep, data: Uint8Array): Uint8Array {
  const block = applyPrivate(key, data);
  const [seed, body] = [block.subarray(1, 1 + digest.length), block.subarray(1 + digest.length)];
  mask(body, mask(seed, body, maskDigest), maskDigest);
  const separator = firstIndex(body, digest.length, (byte) => byte !== 0);
  const hasLabel = areEqual(body.subarray(0, digest.length), digestOf(digest, label));
  // All are always judged: telling them apart would let an observer decrypt.
  const isValid = Number(block[0] === 0) & Number(hasLabel) & Number(separator > 0) & Number(body[separator] === 1);
  if (!isValid) throw opensslError("oaep decoding error");
  return body.subarray(separator + 1);
}

function fillerFor(key: RsaKey, message: Uint8Array): Uint8Array {
  if (message.length > sizeOf(key) - PKCS1_OVERHEAD) throw opensslError("data too large for key size");
  return zeros(sizeOf(key) - message.length - 3);
}

export function encryptPkcs1(key: RsaKey, message: Uint8Array): Uint8Array {
  const filler = randomFillSync(fillerFor(key, message));
  for (let zero = filler.indexOf(0); zero !== -1; zero = filler.indexOf(0)) randomFillSync(filler, zero, 1);
  return applyPublic(key, joined([0, 2], filler, [0], message));
}

/** A message that follows from the key and the data alone (draft-irtf-cfrg-rsa-guidance, "implicit rejection"). */
function decoyMessage(key: RsaKey, data: Uint8Array): Uint8Array {
  const size = sizeOf(key);
  const seed = hmacOf(
    SHA256,
    digestOf(SHA256, toBytes(key.secret?.d ?? 0n, size)),
    joined(zeros(size - data.length), data),
  );
  const expand = (label: string, length: number) => {
    const suffix = joined(bytesOf(label, "label"), toBytes(BigInt(8 * length), 2));
    const blocks = Array.from({ length: Math.ceil(length / SHA256.length) }, (_, index) =>
      hmacOf(SHA256, seed, joined(toBytes(BigInt(index), 2), suffix)),
    );
    return joined(...blocks).subarray(0, length);
  };
  const longest = size - PKCS1_OVERHEAD;
  const candidates = expand("length", 256);
  let length = 0;
  for (let offset = 0; offset < candidates.length; offset += 2) {
    const candidate = candidates.readUInt16BE(offset) & (2 ** bitLength(BigInt(longest + 1)) - 1);
    if (candidate <= longest) length = candidate;
  }
  return expand("message", size).subarray(size - length);
}

/** As in OpenSSL, bad padding gives a decoy: an error would let an observer decrypt. */
export function decryptPkcs1(key: RsaKey, data: Uint8Array): Uint8Array {
  const block = applyPrivate(key, data);
  const separator = firstIndex(block, 2, (byte) => byte === 0);
  const isValid = Number(block[0] === 0) & Number(block[1] === 2) & Number(separator >= PKCS1_OVERHEAD - 1);
  return [decoyMessage(key, data), block.subarray(separator + 1)][isValid];
}

const signatureBlock = (key: RsaKey, message: Uint8Array) =>
  joined([0, 1], fillerFor(key, message).fill(0xff), [0], message);

export const sealPkcs1 = (key: RsaKey, message: Uint8Array) => applyPrivate(key, signatureBlock(key, message));

export function unsealPkcs1(key: RsaKey, data: Uint8Array): Uint8Array {
  const block = applyPublic(key, data);
  const start = block.indexOf(0, 2) + 1;
  const message = block.subarray(start);
  if (start < PKCS1_OVERHEAD || !areEqual(block, signatureBlock(key, message))) throw opensslError("invalid padding");
  return message;
}

const digestInfo = (digest: Algorithm, hash: Uint8Array) => der.sequence(writeDigest(digest), der.octets(hash));

export function signPkcs1(key: RsaKey, digest: Algorithm, hash: Uint8Array): Uint8Array {
  const info = digestInfo(digest, hash);
  if (info.length > sizeOf(key) - PKCS1_OVERHEAD) throw opensslError("digest too big for rsa key");
  return sealPkcs1(key, info);
}

const isInRange = (key: RsaKey, signature: Uint8Array) =>
  signature.length <= sizeOf(key) && toNumber(signature) < key.n;

export function verifyPkcs1(key: RsaKey, digest: Algorithm, hash: Uint8Array, signature: Uint8Array): boolean {
  const info = digestInfo(digest, hash);
  if (signature.length !== sizeOf(key) || !isInRange(key, signature)) return false;
  return (
    info.length <= sizeOf(key) - PKCS1_OVERHEAD && areEqual(applyPublic(key, signature), signatureBlock(key, info))
  );
}

/** PSS uses one bit less than the modulus has. */
function pssLayout(key: RsaKey, digest: Algorithm) {
  const bits = bitLength(key.n) - 1;
  const length = Math.ceil(bits / 8);
  return { length, bodyLength: length - digest.length - 1, firstByteMask: 0xff >> (8 * length - bits) };
}

const saltedHash = (digest: Algorithm, hash: Uint8Array, salt: Uint8Array) =>
  digestOf(digest, joined(zeros(8), hash, salt));

/** A negative `saltLength` is one of OpenSSL's constants: as long as the digest, or as long as fits. */
export function signPss(key: RsaKey, { digest, maskDigest, saltLength }: PssParameters, hash: Uint8Array): Uint8Array {
  const { bodyLength, firstByteMask } = pssLayout(key, digest);
  const special = saltLength === constants.RSA_PSS_SALTLEN_DIGEST ? digest.length : bodyLength - 1;
  const length = saltLength < 0 ? special : saltLength;
  if (length < 0 || length >= bodyLength) throw opensslError("data too large for key size");
  const salt = randomFillSync(zeros(length));
  const check = saltedHash(digest, hash, salt);
  const body = mask(joined(zeros(bodyLength - length - 1), [1], salt), check, maskDigest);
  body[0] &= firstByteMask;
  return applyPrivate(key, joined(body, check, [PSS_TRAILER]));
}

/** A negative `saltLength` is one of OpenSSL's constants: as long as the digest, or any length. */
export function verifyPss(
  key: RsaKey,
  { digest, maskDigest, saltLength }: PssParameters,
  hash: Uint8Array,
  signature: Uint8Array,
) {
  const { length, bodyLength, firstByteMask } = pssLayout(key, digest);
  if (bodyLength < 1 || !isInRange(key, signature)) return false;
  const whole = applyPublic(key, signature);
  const block = whole.subarray(-length);
  if (block.at(-1) !== PSS_TRAILER || block[0] > firstByteMask || (whole.length > length && whole[0] !== 0))
    return false;
  const check = block.subarray(bodyLength, -1);
  const body = mask(block.subarray(0, bodyLength), check, maskDigest);
  body[0] &= firstByteMask;
  const separator = body.findIndex(Boolean);
  const salt = body.subarray(separator + 1);
  const expected = saltLength === constants.RSA_PSS_SALTLEN_DIGEST ? digest.length : saltLength;
  if (body[separator] !== 1 || (expected >= 0 && salt.length !== expected)) return false;
  return areEqual(check, saltedHash(digest, hash, salt));
}

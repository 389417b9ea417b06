// pbkdf2, scrypt and hkdf

import type { ScryptOptions } from "node:crypto";
import { nodeError, outOfRange } from "../../internal/errors.ts";
import { validateInt32, validateInteger, validateString, validateUint32 } from "../../internal/validate.ts";
import { bytesOf, digestNamed, joined, optionsAndCallback, workLater } from "./arguments.ts";
import { deriveHkdf, derivePbkdf2, deriveScrypt, MAX_HKDF_BLOCKS } from "./derive.ts";
import { invalidKeyLength } from "./errors.ts";
import { secretBytes } from "./keys/material.ts";

const MAX_INFO_BYTES = 1024;
const DEFAULT_SCRYPT_MEMORY = 32 * 1024 * 1024;

/** A copy, since the caller may change the bytes before a callback's work starts. */
const copyOf = (value: unknown, name: string) => joined(bytesOf(value, name));

function preparePbkdf2(password: unknown, salt: unknown, iterations: unknown, length: unknown, digest: unknown) {
  validateString(digest, "digest");
  const [passwordBytes, saltBytes] = [copyOf(password, "password"), copyOf(salt, "salt")];
  validateInt32(iterations, "iterations", 1);
  validateInt32(length, "keylen", 0);
  const algorithm = digestNamed(digest, "digest");
  return () => derivePbkdf2(algorithm, passwordBytes, saltBytes, iterations, length);
}

export const pbkdf2Sync = (...args: Parameters<typeof preparePbkdf2>) => preparePbkdf2(...args)();

export function pbkdf2(password: unknown, salt: unknown, count: unknown, length: unknown, ...rest: unknown[]): void {
  const [digest, callback] = optionsAndCallback(rest[0], rest[1]);
  const derive = preparePbkdf2(password, salt, count, length, digest);
  workLater(callback, () => [derive()]);
}

function scryptOption(options: ScryptOptions, short: keyof ScryptOptions, long: keyof ScryptOptions): number {
  if (options[short] !== undefined && options[long] !== undefined) {
    const message = `Option "${short}" cannot be used in combination with option "${long}"`;
    throw nodeError(TypeError, "ERR_INCOMPATIBLE_OPTION_PAIR", message);
  }
  const name = options[short] === undefined ? long : short;
  const { [name]: value = 0 } = options;
  validateUint32(value, name);
  return value;
}

function prepareScrypt(password: unknown, salt: unknown, length: unknown, given?: ScryptOptions) {
  const [passwordBytes, saltBytes] = [copyOf(password, "password"), copyOf(salt, "salt")];
  validateInt32(length, "keylen", 0);
  const options = given ?? {};
  const N = scryptOption(options, "N", "cost") || 16384;
  const r = scryptOption(options, "r", "blockSize") || 8;
  const p = scryptOption(options, "p", "parallelization") || 1;
  const { maxmem = 0 } = options;
  validateInteger(maxmem, "maxmem", 0);

  const refuse = (why: string) =>
    nodeError(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", `Invalid scrypt params${why}`);
  if (N < 2 || !Number.isInteger(Math.log2(N))) throw refuse("");
  if (N >= 2 ** (16 * r) || p * r >= 2 ** 30 || 128 * r * (N + p + 2) > (maxmem || DEFAULT_SCRYPT_MEMORY)) {
    throw refuse(": error:030000AC:digital envelope routines::memory limit exceeded");
  }
  return () => deriveScrypt(passwordBytes, saltBytes, N, r, p, length);
}

export const scryptSync = (...args: Parameters<typeof prepareScrypt>) => prepareScrypt(...args)();

export function scrypt(
  password: unknown,
  salt: unknown,
  length: unknown,
  fourth?: ScryptOptions,
  fifth?: unknown,
): void {
  const [options, callback] = optionsAndCallback(fourth, fifth);
  const derive = prepareScrypt(password, salt, length, options);
  workLater(callback, () => [derive()]);
}

function prepareHkdf(digest: unknown, key: unknown, salt: unknown, info: unknown, length: unknown) {
  validateString(digest, "digest");
  const secret = joined(secretBytes(key, "ikm"));
  const [saltBytes, infoBytes] = [copyOf(salt, "salt"), copyOf(info, "info")];
  validateInteger(length, "length", 0);
  if (infoBytes.length > MAX_INFO_BYTES) {
    throw outOfRange("info", `must not contain more than ${MAX_INFO_BYTES} bytes`, infoBytes.length);
  }
  const algorithm = digestNamed(digest, "digest");
  if (length > MAX_HKDF_BLOCKS * algorithm.length) throw invalidKeyLength();
  return () => deriveHkdf(algorithm, secret, saltBytes, infoBytes, length).buffer;
}

export const hkdfSync = (...args: Parameters<typeof prepareHkdf>) => prepareHkdf(...args)();

export function hkdf(
  digest: unknown,
  key: unknown,
  salt: unknown,
  info: unknown,
  length: unknown,
  callback: unknown,
): void {
  const derive = prepareHkdf(digest, key, salt, info, length);
  workLater(callback, () => [derive()]);
}

// generatePrime and checkPrime

import type { CheckPrimeOptions, GeneratePrimeOptions } from "node:crypto";
import { bindOps } from "../../internal/core.ts";
import { invalidArgType, nodeError, outOfRange } from "../../internal/errors.ts";
import { validateBoolean, validateInt32, validateObject } from "../../internal/validate.ts";
import { BINARY_TYPES, bytesOf, isBinary, optionsAndCallback, workLater } from "./arguments.ts";
import { bitLength, toBytes, toNumber } from "./numbers.ts";

const ops = bindOps<{
  op_prime_check(candidate: Uint8Array): boolean;
  op_prime_generate(bits: number, isSafe: boolean, step?: Uint8Array, remainder?: Uint8Array): Uint8Array;
}>();

function numberOf(value: unknown, name: string): bigint {
  if (typeof value === "bigint") {
    if (value < 0n) throw outOfRange(name, ">= 0", value);
    return value;
  }
  if (isBinary(value) && typeof value !== "string") return toNumber(bytesOf(value, name));
  throw invalidArgType(name, [...BINARY_TYPES.slice(1), "bigint"], value);
}

function prepareCheck(candidate: unknown, options: CheckPrimeOptions = {}): () => boolean {
  const number = numberOf(candidate, "candidate");
  validateObject(options, "options");
  const { checks = 0 } = options;
  validateInt32(checks, "options.checks", 0);
  return () => ops.op_prime_check(toBytes(number));
}

function prepareSearch(bits: number, options: GeneratePrimeOptions = {}): () => bigint | ArrayBufferLike {
  validateInt32(bits, "size", 2);
  validateObject(options, "options");
  const { safe = false, bigint = false } = options;
  validateBoolean(safe, "options.safe");
  validateBoolean(bigint, "options.bigint");
  const step = options.add === undefined ? undefined : numberOf(options.add, "options.add");
  const remainder = options.rem === undefined ? undefined : numberOf(options.rem, "options.rem");
  if (step === 0n || (step && bitLength(step) > bits))
    throw nodeError(RangeError, "ERR_OUT_OF_RANGE", "invalid options.add");
  if (step && remainder !== undefined && remainder >= step) {
    throw nodeError(RangeError, "ERR_OUT_OF_RANGE", "invalid options.rem");
  }

  return () => {
    const [add, rem] = [step, remainder].map((number) => (number === undefined ? undefined : toBytes(number)));
    const prime = ops.op_prime_generate(bits, safe, add, rem);
    return bigint ? toNumber(prime) : prime.buffer;
  };
}

export const checkPrimeSync = (candidate: unknown, options?: CheckPrimeOptions) => prepareCheck(candidate, options)();

export const generatePrimeSync = (bits: number, options?: GeneratePrimeOptions) => prepareSearch(bits, options)();

export function checkPrime(candidate: unknown, second?: CheckPrimeOptions, third?: unknown): void {
  const [options, callback] = optionsAndCallback(second, third);
  const check = prepareCheck(candidate, options);
  workLater(callback, () => [check()]);
}

export function generatePrime(bits: number, second?: GeneratePrimeOptions, third?: unknown): void {
  const [options, callback] = optionsAndCallback(second, third);
  const search = prepareSearch(bits, options);
  workLater(callback, () => [search()]);
}

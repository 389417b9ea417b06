// node:crypto

import { bindOps } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { viewBytes } from "../buffer/bytes.ts";
import { isAnyArrayBuffer } from "../util/types.ts";
import { absent } from "./absent.ts";
import { getHashes } from "./algorithms.ts";
import * as hashes from "./hash.ts";
import * as random from "./random.ts";
import { getRandomValues, webcrypto } from "./web.ts";

const ops = bindOps<{ op_timing_safe_equal(left: Uint8Array, right: Uint8Array): boolean }>();

function comparedBytes(value: unknown, name: string): Uint8Array {
  if (ArrayBuffer.isView(value) || isAnyArrayBuffer(value)) return viewBytes(value);
  // Node's usual message would quote the value, which may be a secret.
  const message = `The "${name}" argument must be an instance of ArrayBuffer, Buffer, TypedArray, or DataView.`;
  throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

function timingSafeEqual(first: unknown, second: unknown): boolean {
  const [left, right] = [comparedBytes(first, "buf1"), comparedBytes(second, "buf2")];
  if (left.length === right.length) return ops.op_timing_safe_equal(left, right);
  throw nodeError(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
}

export default {
  ...absent,
  ...hashes,
  ...random,
  // Those of OpenSSL belong to the parts that are absent.
  constants: Object.create(null),
  getFips: () => 0,
  getHashes,
  getRandomValues,
  pseudoRandomBytes: random.randomBytes,
  subtle: webcrypto.subtle,
  timingSafeEqual,
  webcrypto,
};

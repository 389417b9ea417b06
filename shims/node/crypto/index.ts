// node:crypto

import { nodeError } from "../../internal/errors.ts";
import { defineLazyFrom } from "../../internal/globals.ts";
import { viewBytes } from "../buffer/bytes.ts";
import { isAnyArrayBuffer } from "../util/types.ts";
import { absent } from "./absent.ts";
import { getHashes } from "./algorithms.ts";
import { callable } from "./arguments.ts";
import { constants } from "./constants.ts";
import { areEqual } from "./digest.ts";
import * as hashes from "./hash.ts";
import * as random from "./random.ts";
import { getRandomValues, webcrypto } from "./web.ts";

function comparedBytes(value: unknown, name: string): Uint8Array {
  if (ArrayBuffer.isView(value) || isAnyArrayBuffer(value)) return viewBytes(value);
  // Node's usual message would quote the value, which may be a secret.
  const message = `The "${name}" argument must be an instance of ArrayBuffer, Buffer, TypedArray, or DataView.`;
  throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

function timingSafeEqual(first: unknown, second: unknown): boolean {
  const [left, right] = [comparedBytes(first, "buf1"), comparedBytes(second, "buf2")];
  if (left.length === right.length) return areEqual(left, right);
  throw nodeError(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
}

const crypto = {
  ...absent,
  ...hashes,
  ...callable({ Hash: hashes.Hash, Hmac: hashes.Hmac }),
  ...random,
  constants,
  getFips: () => 0,
  getHashes,
  getRandomValues,
  pseudoRandomBytes: random.randomBytes,
  get subtle() {
    return webcrypto.subtle;
  },
  timingSafeEqual,
  webcrypto,
};

// Most snippets want only a hash or a random value.
export default defineLazyFrom(crypto, (): typeof import("./api.ts") => require("./api.ts"), [
  "Cipheriv",
  "Decipheriv",
  "DiffieHellman",
  "DiffieHellmanGroup",
  "ECDH",
  "KeyObject",
  "Sign",
  "Verify",
  "X509Certificate",
  "checkPrime",
  "checkPrimeSync",
  "createCipheriv",
  "createDecipheriv",
  "createDiffieHellman",
  "createDiffieHellmanGroup",
  "createECDH",
  "createPrivateKey",
  "createPublicKey",
  "createSecretKey",
  "createSign",
  "createVerify",
  "diffieHellman",
  "generateKey",
  "generateKeyPair",
  "generateKeyPairSync",
  "generateKeySync",
  "generatePrime",
  "generatePrimeSync",
  "getCipherInfo",
  "getCiphers",
  "getCurves",
  "getDiffieHellman",
  "hkdf",
  "hkdfSync",
  "pbkdf2",
  "pbkdf2Sync",
  "privateDecrypt",
  "privateEncrypt",
  "publicDecrypt",
  "publicEncrypt",
  "scrypt",
  "scryptSync",
  "sign",
  "verify",
]);

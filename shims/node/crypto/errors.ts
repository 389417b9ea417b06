// Failures that the shims find before OpenSSL does, under the codes and words that they have in Node.

import { nodeError } from "../../internal/errors.ts";

const LIBRARIES = {
  "1C8": ["Provider routines", ""],
  "1E0": ["DECODER routines", ""],
  "078": ["common libcrypto routines", "CRYPTO_"],
  "030": ["digital envelope routines", "EVP_"],
  "048": ["PEM routines", "PEM_"],
} as const;

const NUMBERS = {
  "invalid digest": "1C80007A",
  "no start line": "0480006C",
  unsupported: "1E08010C",
  "interrupted or cancelled": "07880109",
  "operation not supported for this keytype": "03000096",
  "different parameters": "03000099",
};

export function opensslError(reason: keyof typeof NUMBERS): Error {
  const number = NUMBERS[reason];
  const [library, prefix] = LIBRARIES[number.slice(0, 3) as keyof typeof LIBRARIES];
  const code = `ERR_OSSL_${prefix}${reason.toUpperCase().replaceAll(" ", "_")}`;
  return Object.assign(new Error(`error:${number}:${library}::${reason}`), { library, reason, code });
}

export const invalidState = (operation?: string) =>
  nodeError(
    Error,
    "ERR_CRYPTO_INVALID_STATE",
    operation ? `Invalid state for operation ${operation}` : "Invalid state",
  );

export const invalidKeyType = (actual: string, expected: string) =>
  nodeError(
    TypeError,
    "ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE",
    `Invalid key object type ${actual}, expected ${expected}.`,
  );

export const invalidKeyLength = () => nodeError(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");

export const cannotUpdate = () => new Error("Trying to add data in unsupported state");

export const notAuthentic = () => new Error("Unsupported state or unable to authenticate data");

export const illegalConstructor = () => nodeError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");

export const USE_A_COMMAND = "run `openssl` or `node` with `$`";

// The parts of node:crypto that are not implemented: each exists, and throws when called.

import { notSupported } from "../../internal/errors.ts";

/** Functions and not arrows, so that `new` and `instanceof` work on them. */
export function absentFunctions(owner: string, names: string[]): Record<string, () => never> {
  const entries = names.map((name) => {
    function absent(): never {
      throw notSupported(
        `${owner}.${name}`,
        "only hashes, HMAC and random values are; run `openssl` or `node` with `$`",
      );
    }
    return [name, Object.defineProperty(absent, "name", { value: name })];
  });
  return Object.fromEntries(entries);
}

const withSync = (...names: string[]) => names.flatMap((name) => [name, `${name}Sync`]);

const CIPHERS = ["createCipheriv", "createDecipheriv", "Cipheriv", "Decipheriv", "getCiphers", "getCipherInfo"];
const KEY_DERIVATION = withSync("argon2", "hkdf", "pbkdf2", "scrypt");
const KEYS = [
  "createPrivateKey",
  "createPublicKey",
  "createSecretKey",
  "KeyObject",
  ...withSync("generateKey", "generateKeyPair"),
];
const SIGNATURES = ["createSign", "createVerify", "sign", "verify", "Sign", "Verify", "createMac", "getMacs"];
const RSA = ["privateDecrypt", "privateEncrypt", "publicDecrypt", "publicEncrypt"];
const DIFFIE_HELLMAN = [
  "createDiffieHellman",
  "createDiffieHellmanGroup",
  "getDiffieHellman",
  "DiffieHellman",
  "DiffieHellmanGroup",
];
const KEY_EXCHANGE = ["diffieHellman", "createECDH", "ECDH", "getCurves", "encapsulate", "decapsulate"];
const CERTIFICATES = ["Certificate", "X509Certificate", "parsePKCS12"];
const PRIMES = withSync("checkPrime", "generatePrime");
const OPENSSL = ["setEngine", "setFips", "secureHeapUsed"];

export const absent = absentFunctions(
  "crypto",
  [CIPHERS, KEY_DERIVATION, KEYS, SIGNATURES, RSA, DIFFIE_HELLMAN, KEY_EXCHANGE, CERTIFICATES, PRIMES, OPENSSL].flat(),
);

// The parts of node:crypto that take ciphers, keys or big numbers.

export * from "./cipher.ts";
export { getCipherInfo, getCiphers } from "./cipher-table.ts";
export * from "./diffie-hellman.ts";
export * from "./exchange.ts";
export * from "./kdf.ts";
export * from "./keys/generate.ts";
export { createPrivateKey, createPublicKey, createSecretKey, KeyObject } from "./keys/key-object.ts";
export * from "./primes.ts";
export * from "./rsa-cipher.ts";
export * from "./sign.ts";
export { X509Certificate } from "./x509/certificate.ts";

// The parts of node:crypto that take ciphers, keys or big numbers.

import { callable } from "./arguments.ts";
import * as ciphers from "./cipher.ts";
import * as modular from "./diffie-hellman.ts";
import * as exchange from "./exchange.ts";
import * as signing from "./sign.ts";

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

export const { Cipheriv, Decipheriv, DiffieHellman, DiffieHellmanGroup, ECDH, Sign, Verify } = callable({
  Cipheriv: ciphers.Cipheriv,
  Decipheriv: ciphers.Decipheriv,
  DiffieHellman: modular.DiffieHellman,
  DiffieHellmanGroup: modular.DiffieHellmanGroup,
  ECDH: exchange.ECDH,
  Sign: signing.Sign,
  Verify: signing.Verify,
});

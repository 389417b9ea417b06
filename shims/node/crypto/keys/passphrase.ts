// Private keys under a passphrase: PKCS #8 with PBES2 (RFC 8018), and OpenSSL's older PEM headers.

import { notSupported } from "../../../internal/errors.ts";
import { SHA256 } from "../algorithms.ts";
import { bytesOf, digestNamed, joined } from "../arguments.ts";
import { type CipherInfo, cipherNamed } from "../cipher-table.ts";
import { derivePbkdf2 } from "../derive.ts";
import { digestOf } from "../digest.ts";
import { USE_A_COMMAND } from "../errors.ts";
import { randomFillSync } from "../random.ts";
import { SymmetricCipher } from "../symmetric.ts";
import * as der from "./der.ts";

const PBES2 = "1.2.840.113549.1.5.13";
const PBKDF2 = "1.2.840.113549.1.5.12";
/** OpenSSL's defaults. */
const ITERATIONS = 2048;
const SALT_LENGTH = 16;
const IV_LENGTH = 16;

const HMAC_OIDS: Record<string, string> = {
  sha1: "1.2.840.113549.2.7",
  sha224: "1.2.840.113549.2.8",
  sha256: "1.2.840.113549.2.9",
  sha384: "1.2.840.113549.2.10",
  sha512: "1.2.840.113549.2.11",
};

const CIPHER_OIDS: Record<string, string> = {
  "aes-128-cbc": "2.16.840.1.101.3.4.1.2",
  "aes-192-cbc": "2.16.840.1.101.3.4.1.22",
  "aes-256-cbc": "2.16.840.1.101.3.4.1.42",
};

const absentScheme = (name: string) =>
  notSupported(`A key encrypted with ${name}`, `use aes-128-cbc, aes-192-cbc or aes-256-cbc, or ${USE_A_COMMAND}`);

function nameOf(oid: string, table: Record<string, string>): string {
  const name = Object.keys(table).find((name) => table[name] === oid);
  if (name === undefined) throw absentScheme(oid);
  return name;
}

export function keyCipherNamed(name: string): CipherInfo {
  const cipher = cipherNamed(name);
  if (!(cipher.name in CIPHER_OIDS)) throw absentScheme(name);
  return cipher;
}

function decrypt(cipher: CipherInfo, key: Uint8Array, iv: Uint8Array, data: Uint8Array): Uint8Array {
  if (iv.length !== IV_LENGTH) throw new der.Malformed();
  return new SymmetricCipher(cipher, key, iv, false).all(data);
}

export const isEncryptedPkcs8 = (bytes: Uint8Array) =>
  der.attempt(() => new der.Reader(bytes).sequence().isAt(der.Tag.sequence)) ?? false;

export function decryptPkcs8(bytes: Uint8Array, passphrase: Uint8Array): Uint8Array {
  const members = new der.Reader(bytes).sequence();
  const scheme = members.sequence();
  const data = members.octets();
  nameOf(scheme.oid(), { PBES2 });
  const parts = scheme.sequence();
  const [derivation, encryption] = [parts.sequence(), parts.sequence()];
  nameOf(derivation.oid(), { PBKDF2 });
  const parameters = derivation.sequence();
  const [salt, iterations] = [parameters.octets(), Number(parameters.integer())];
  if (iterations < 1 || iterations >= 2 ** 31) throw new der.Malformed();
  // The length of the key, which the cipher implies.
  if (parameters.isAt(der.Tag.integer)) parameters.integer();
  const digest = parameters.isAt(der.Tag.sequence) ? nameOf(parameters.sequence().oid(), HMAC_OIDS) : "sha1";
  const cipher = cipherNamed(nameOf(encryption.oid(), CIPHER_OIDS));
  const key = derivePbkdf2(digestNamed(digest, "digest"), passphrase, salt, iterations, cipher.keyLength);
  return decrypt(cipher, key, encryption.octets(), data);
}

export function encryptPkcs8(bytes: Uint8Array, cipher: CipherInfo, passphrase: Uint8Array): Uint8Array {
  const [salt, iv] = [SALT_LENGTH, IV_LENGTH].map((length) => randomFillSync(new Uint8Array(length)));
  const key = derivePbkdf2(SHA256, passphrase, salt, ITERATIONS, cipher.keyLength);
  const hmac = der.sequence(der.oid(HMAC_OIDS.sha256), der.NULL);
  const derivation = der.sequence(
    der.oid(PBKDF2),
    der.sequence(der.octets(salt), der.integer(BigInt(ITERATIONS)), hmac),
  );
  const encryption = der.sequence(der.oid(CIPHER_OIDS[cipher.name]), der.octets(iv));
  const scheme = der.sequence(der.oid(PBES2), der.sequence(derivation, encryption));
  return der.sequence(scheme, der.octets(new SymmetricCipher(cipher, key, iv, true).all(bytes)));
}

/** OpenSSL's EVP_BytesToKey: a chain of MD5, salted with half of the IV. */
function legacyKey(cipher: CipherInfo, passphrase: Uint8Array, iv: Uint8Array): Uint8Array {
  const md5 = digestNamed("md5", "digest");
  const salted = joined(passphrase, iv.subarray(0, IV_LENGTH / 2));
  const first = digestOf(md5, salted);
  return joined(first, digestOf(md5, joined(first, salted))).subarray(0, cipher.keyLength);
}

/** `dekInfo` is the value of the PEM header of that name: the cipher, a comma and the IV. */
export function decryptLegacy(bytes: Uint8Array, dekInfo: string, passphrase: Uint8Array): Uint8Array {
  const [name, hex = ""] = dekInfo.split(",");
  const cipher = keyCipherNamed(name);
  const iv = bytesOf(hex, "iv", "hex");
  return decrypt(cipher, legacyKey(cipher, passphrase, iv), iv, bytes);
}

export function encryptLegacy(bytes: Uint8Array, cipher: CipherInfo, passphrase: Uint8Array) {
  const iv = randomFillSync(new Uint8Array(IV_LENGTH));
  const encrypted = new SymmetricCipher(cipher, legacyKey(cipher, passphrase, iv), iv, true).all(bytes);
  return { bytes: encrypted, dekInfo: `${cipher.name},${iv.toHex()}`.toUpperCase() };
}

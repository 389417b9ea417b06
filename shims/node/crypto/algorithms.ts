// The digest algorithms, under the names that OpenSSL gives them.

import { notSupported } from "../../internal/errors.ts";
import { USE_A_COMMAND } from "./errors.ts";

export interface Algorithm {
  /** As `ops/hash/algorithms.rs` knows it. */
  name: string;
  /** The length of the digest in bytes. */
  length: number;
  /** Whether the caller may ask for another length. */
  isExtendable: boolean;
}

export const SHA256: Algorithm = { name: "sha256", length: 32, isExtendable: false };

const withRsa = (name: string) => [`RSA-${name.toUpperCase().replace("512-", "512/")}`, `${name}WithRSAEncryption`];

const TABLE: [name: string, length: number, ...aliases: string[]][] = [
  ["md5", 16, "ssl3-md5", ...withRsa("md5")],
  ["ripemd160", 20, "ripemd", "ripemd-160", "rmd160", "RSA-RIPEMD160", "ripemd160WithRSA"],
  ["sha1", 20, "sha-1", "ssl3-sha1", "RSA-SHA1-2", ...withRsa("sha1")],
  ["blake2b512", 64, "blake2b-512"],
  ["blake2s256", 32, "blake2s-256"],
  ["shake128", 16, "shake-128"],
  ["shake256", 32, "shake-256"],
];
for (const bits of [224, 256, 384, 512]) {
  TABLE.push(
    [`sha${bits}`, bits / 8, `sha-${bits}`, `sha2-${bits}`, ...withRsa(`sha${bits}`)],
    [`sha3-${bits}`, bits / 8, `RSA-SHA3-${bits}`, `id-rsassa-pkcs1-v1_5-with-sha3-${bits}`],
    [`keccak-${bits}`, bits / 8],
  );
}
for (const bits of [224, 256]) {
  TABLE.push([`sha512-${bits}`, bits / 8, `sha-512/${bits}`, `sha2-512/${bits}`, ...withRsa(`sha512-${bits}`)]);
}

const BY_NAME = new Map<string, Algorithm>(
  TABLE.flatMap(([name, length, ...aliases]) =>
    [name, ...aliases].map(
      (alias) => [alias.toLowerCase(), { name, length, isExtendable: name.startsWith("shake") }] as const,
    ),
  ),
);

/** Digests that Node has and we lack. */
const ABSENT = /^((rsa-)?sm3|md5-sha1$|keccak-kmac|sha(2?-)?256[-/]192$)/i;

export function findAlgorithm(name: string): Algorithm | undefined {
  const algorithm = BY_NAME.get(name) ?? BY_NAME.get(name.toLowerCase());
  if (algorithm || !ABSENT.test(name)) return algorithm;
  throw notSupported(`The digest ${name}`, `use one of crypto.getHashes(), or ${USE_A_COMMAND}`);
}

export const getHashes = () => TABLE.flatMap(([name, , ...aliases]) => [name, ...aliases]).sort();

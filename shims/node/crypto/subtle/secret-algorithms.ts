// Web Crypto's algorithms on secret keys.

import { joined, NO_BYTES } from "../arguments.ts";
import { cipherNamed } from "../cipher-table.ts";
import { deriveHkdf, derivePbkdf2, MAX_HKDF_BLOCKS } from "../derive.ts";
import { areEqual, hmacOf } from "../digest.ts";
import type { SecretKey } from "../keys/material.ts";
import { toBytes, toNumber } from "../numbers.ts";
import { SymmetricCipher } from "../symmetric.ts";
import { CIPHER_USAGES, DERIVE_USAGES, type Definition, hashSuffixes } from "./definition.ts";
import { dataError, operationError, type Parameters, webDigest } from "./parameters.ts";

type SecretDefinition = Definition<SecretKey>;
type Transform = (key: Uint8Array, parameters: Parameters, data: Uint8Array, encrypts: boolean) => Uint8Array;

const AES_LENGTHS = [128, 192, 256];
const AES_BLOCK = 16;
const KEY_WRAP_IV = new Uint8Array(8).fill(0xa6);
const CHACHA_KEY_BITS = 256;
const CHACHA_NONCE_LENGTH = 12;

const bothWays = (transform: Transform): Pick<SecretDefinition, "encrypt" | "decrypt"> => ({
  encrypt: ({ key }, parameters, data) => transform(key.secret, parameters, data, true),
  decrypt: ({ key }, parameters, data) => transform(key.secret, parameters, data, false),
});

function aes(mode: string, transform: Transform, usages = CIPHER_USAGES): SecretDefinition {
  return {
    name: `AES-${mode}`,
    kind: "secret",
    usages,
    describe({ secret }) {
      if (!AES_LENGTHS.includes(8 * secret.length)) throw dataError("Invalid key length");
      return { length: 8 * secret.length };
    },
    jwkAlgorithms: ({ length }) => [`A${length}${mode}`],
    secretLength(parameters) {
      const length = parameters.integer("length");
      if (!AES_LENGTHS.includes(length)) throw operationError("AES key length must be 128, 192, or 256 bits");
      return length;
    },
    ...bothWays(transform),
  };
}

const aesCipher = (mode: string, key: Uint8Array) => cipherNamed(`aes-${8 * key.length}-${mode}`);

function blockOf(parameters: Parameters, member: string): Uint8Array {
  const block = parameters.bytes(member);
  if (block.length !== AES_BLOCK) throw operationError(`algorithm.${member} must contain exactly ${AES_BLOCK} bytes`);
  return block;
}

const cbc: Transform = (key, parameters, data, encrypts) =>
  new SymmetricCipher(aesCipher("cbc", key), key, blockOf(parameters, "iv"), encrypts).all(data);

const ctr: Transform = (key, parameters, data, encrypts) => {
  const [counter, bits] = [blockOf(parameters, "counter"), parameters.integer("length")];
  if (bits < 1 || bits > 8 * AES_BLOCK) throw operationError("AES-CTR algorithm.length must be between 1 and 128");
  if (data.length > AES_BLOCK * 2 ** bits) throw operationError("The data is so long that the counter would repeat");
  // OpenSSL counts with the whole block, so the data after the counter's wrap takes a second start.
  const count = BigInt.asUintN(bits, toNumber(counter));
  const beforeWrap = Math.min(data.length, AES_BLOCK * Number(2n ** BigInt(bits) - count));
  const apply = (first: Uint8Array, part: Uint8Array) =>
    new SymmetricCipher(aesCipher("ctr", key), key, first, encrypts).all(part);
  const wrapped = toBytes(toNumber(counter) - count, AES_BLOCK);
  return joined(apply(counter, data.subarray(0, beforeWrap)), apply(wrapped, data.subarray(beforeWrap)));
};

/** Web Crypto puts the tag after the ciphertext. */
function sealed(
  cipher: SymmetricCipher,
  parameters: Parameters,
  tagLengths: number[],
  data: Uint8Array,
  encrypts: boolean,
) {
  const tagBits = parameters.integer("tagLength", 128);
  if (!tagLengths.includes(tagBits)) throw operationError(`${tagBits} is not a valid ${parameters.name} tag length`);
  cipher.authenticate(parameters.bytes("additionalData", NO_BYTES));
  if (encrypts) return joined(cipher.update(data), cipher.final(), cipher.tag?.subarray(0, tagBits / 8) ?? []);
  if (data.length < tagBits / 8) throw operationError("The provided data is too small.");
  cipher.tag = data.subarray(-tagBits / 8);
  return cipher.all(data.subarray(0, -tagBits / 8));
}

const gcm: Transform = (key, parameters, data, encrypts) => {
  const iv = parameters.bytes("iv");
  if (iv.length === 0) throw operationError("algorithm.iv must not be empty");
  const cipher = new SymmetricCipher(aesCipher("gcm", key), key, iv, encrypts);
  return sealed(cipher, parameters, [32, 64, 96, 104, 112, 120, 128], data, encrypts);
};

const keyWrap: Transform = (key, _parameters, data, encrypts) => {
  if (data.length === 0) throw operationError();
  return new SymmetricCipher(aesCipher("wrap", key), key, KEY_WRAP_IV, encrypts).all(data);
};

const chacha: SecretDefinition = {
  name: "ChaCha20-Poly1305",
  kind: "secret",
  usages: CIPHER_USAGES,
  describe({ secret }) {
    if (8 * secret.length !== CHACHA_KEY_BITS) throw dataError("Invalid key length");
    return {};
  },
  jwkAlgorithms: () => ["C20P"],
  secretLength: () => CHACHA_KEY_BITS,
  ...bothWays((key, parameters, data, encrypts) => {
    const iv = parameters.bytes("iv");
    if (iv.length !== CHACHA_NONCE_LENGTH) throw operationError("algorithm.iv must contain exactly 12 bytes");
    return sealed(
      new SymmetricCipher(cipherNamed("chacha20-poly1305"), key, iv, encrypts),
      parameters,
      [128],
      data,
      encrypts,
    );
  }),
};

const HASH_BLOCK_BITS: Record<string, number> = {
  "SHA-1": 512,
  "SHA-256": 512,
  "SHA-384": 1024,
  "SHA-512": 1024,
  "SHA3-256": 1088,
  "SHA3-384": 832,
  "SHA3-512": 576,
};

const hmac: SecretDefinition = {
  name: "HMAC",
  kind: "secret",
  usages: ["sign", "verify"],
  describe({ secret }, parameters) {
    const hash = parameters.hash();
    if (secret.length === 0) throw dataError("Zero-length key is not supported");
    const length = parameters.integer("length", 8 * secret.length);
    if (Math.ceil(length / 8) !== secret.length) throw dataError("Invalid key length");
    return { length, hash };
  },
  jwkAlgorithms: (algorithm) => hashSuffixes(algorithm).map((suffix) => `HS${suffix}`),
  secretLength(parameters) {
    const length = parameters.integer("length", HASH_BLOCK_BITS[parameters.hash().name]);
    if (length === 0) throw operationError("HmacKeyGenParams.length cannot be 0");
    return length;
  },
  sign: ({ key, algorithm }, _parameters, data) => hmacOf(webDigest(algorithm.hash), key.secret, data),
  verify: ({ key, algorithm }, _parameters, data, signature) =>
    areEqual(hmacOf(webDigest(algorithm.hash), key.secret, data), signature),
};

function derivation(name: string, derive: (secret: Uint8Array, parameters: Parameters, length: number) => Uint8Array) {
  return {
    name,
    kind: "secret",
    usages: DERIVE_USAGES,
    describe: () => ({}),
    deriveBits({ key }, parameters, bits) {
      if (bits === null) throw operationError("length cannot be null");
      if (bits % 8 !== 0) throw operationError("length must be a multiple of 8");
      return derive(key.secret, parameters, bits / 8);
    },
  } satisfies SecretDefinition;
}

const hkdf = derivation("HKDF", (secret, parameters, length) => {
  const digest = webDigest(parameters.hash());
  if (length > MAX_HKDF_BLOCKS * digest.length) throw operationError("length is more than HKDF can derive");
  return deriveHkdf(digest, secret, parameters.bytes("salt"), parameters.bytes("info"), length);
});

const pbkdf2 = derivation("PBKDF2", (secret, parameters, length) => {
  const iterations = parameters.integer("iterations");
  if (iterations === 0) throw operationError("iterations cannot be zero");
  return derivePbkdf2(webDigest(parameters.hash()), secret, parameters.bytes("salt"), iterations, length);
});

export const SECRET_ALGORITHMS = [
  aes("CBC", cbc),
  aes("CTR", ctr),
  aes("GCM", gcm),
  aes("KW", keyWrap, ["wrapKey", "unwrapKey"]),
  chacha,
  hmac,
  hkdf,
  pbkdf2,
];

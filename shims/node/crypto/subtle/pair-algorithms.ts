// Web Crypto's algorithms on key pairs.

import { notSupported } from "../../../internal/errors.ts";
import { NO_BYTES } from "../arguments.ts";
import { constants } from "../constants.ts";
import { type Curve, curveNamed } from "../curve-table.ts";
import { agree, generateCurve25519Key, generateEcKey } from "../curves.ts";
import { USE_A_COMMAND } from "../errors.ts";
import { type AsymmetricKey, type Curve25519Key, type EcKey, type RsaKey, typeOf } from "../keys/material.ts";
import { toNumber } from "../numbers.ts";
import { applyRsa, generateRsaKey, oaep } from "../rsa.ts";
import { type Scheme, signMessage, verifyMessage } from "../signatures.ts";
import { type KeyAlgorithm, type KeyState, stateOf } from "./crypto-key.ts";
import { DERIVE_USAGES, type Definition, firstBits, hashSuffixes } from "./definition.ts";
import { accessError, dataError, operationError, type Parameters, supportError, webDigest } from "./parameters.ts";

/** Each algorithm's hash and options, from its key and the call's parameters. */
type Method = (algorithm: KeyAlgorithm, parameters: Parameters) => [hash: { name: string } | undefined, scheme: Scheme];

function signing(method: Method): Pick<Definition<AsymmetricKey>, "usages" | "publicUsages" | "sign" | "verify"> {
  return {
    usages: ["sign"],
    publicUsages: ["verify"],
    sign({ key, algorithm }, parameters, data) {
      const [hash, scheme] = method(algorithm, parameters);
      return signMessage(key, hash && webDigest(hash), data, scheme);
    },
    verify({ key, algorithm }, parameters, data, signature) {
      const [hash, scheme] = method(algorithm, parameters);
      return verifyMessage(key, hash && webDigest(hash), data, scheme, signature);
    },
  };
}

function rsa(name: string, jwkName: (hashSuffix: string) => string): Omit<Definition<RsaKey>, "usages"> {
  return {
    name,
    kind: "rsa",
    describe: ({ bits, e }, parameters) => ({
      modulusLength: bits,
      publicExponent: e.slice(),
      hash: parameters.hash(),
    }),
    jwkAlgorithms: (algorithm) => hashSuffixes(algorithm).map(jwkName),
    generatePair(parameters) {
      parameters.hash();
      const exponent = toNumber(parameters.bytes("publicExponent"));
      if (exponent < 3n || exponent % 2n === 0n)
        throw operationError("algorithm.publicExponent must be odd and above 1");
      return generateRsaKey(parameters.integer("modulusLength"), exponent);
    },
  };
}

const oaepOf = ({ hash }: KeyAlgorithm, parameters: Parameters) =>
  oaep(webDigest(hash), webDigest(hash), parameters.bytes("label", NO_BYTES));

export function curveOf(parameters: Parameters): Curve {
  const name = String(parameters.required("namedCurve"));
  if (!["P-256", "P-384", "P-521"].includes(name)) throw supportError("Unrecognized namedCurve");
  return curveNamed(name);
}

const ec: Omit<Definition<EcKey>, "name" | "usages"> = {
  kind: "ec",
  describe({ curve }, parameters) {
    if (curve !== curveOf(parameters)) throw dataError("Named curve mismatch");
    return { namedCurve: curve.jwkName };
  },
  generatePair: (parameters) => generateEcKey(curveOf(parameters)),
};

const curve25519 = (kind: Curve25519Key["kind"]) => ({
  kind,
  describe: () => ({}),
  generatePair: () => generateCurve25519Key(kind),
});

function agreeOnBits(own: KeyState<EcKey | Curve25519Key>, parameters: Parameters, bits: number | null): Uint8Array {
  const other = stateOf(parameters.required("public"), "algorithm.public") as typeof own;
  if (typeOf(other.key) !== "public") throw accessError("algorithm.public must be a public key");
  if (other.algorithm.name !== own.algorithm.name) throw accessError("key algorithm mismatch");
  if (other.algorithm.namedCurve !== own.algorithm.namedCurve) throw accessError("Named curve mismatch");
  const secret = agree(own.key, other.key);
  if (bits !== null && bits > 8 * secret.length) throw operationError("derived bit length is too small");
  return firstBits(secret, bits ?? 8 * secret.length);
}

const agreement = { usages: DERIVE_USAGES, publicUsages: [], deriveBits: agreeOnBits };

const RSA_ALGORITHMS: Definition<RsaKey>[] = [
  { ...rsa("RSASSA-PKCS1-v1_5", (suffix) => `RS${suffix}`), ...signing(({ hash }) => [hash, {}]) },
  {
    ...rsa("RSA-PSS", (suffix) => `PS${suffix}`),
    ...signing(({ hash }, parameters) => [
      hash,
      { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: parameters.integer("saltLength") },
    ]),
  },
  {
    ...rsa("RSA-OAEP", (suffix) => (suffix === "1" ? "RSA-OAEP" : `RSA-OAEP-${suffix}`)),
    usages: ["decrypt", "unwrapKey"],
    publicUsages: ["encrypt", "wrapKey"],
    encrypt: ({ key, algorithm }, parameters, data) =>
      applyRsa(key, "publicEncrypt", oaepOf(algorithm, parameters), data),
    decrypt: ({ key, algorithm }, parameters, data) =>
      applyRsa(key, "privateDecrypt", oaepOf(algorithm, parameters), data),
  },
];

const EC_ALGORITHMS: Definition<EcKey>[] = [
  { name: "ECDSA", ...ec, ...signing((_, parameters) => [parameters.hash(), { dsaEncoding: "ieee-p1363" }]) },
  { name: "ECDH", ...ec, ...agreement },
];

const CURVE25519_ALGORITHMS: Definition<Curve25519Key>[] = [
  {
    name: "Ed25519",
    ...curve25519("ed25519"),
    jwkAlgorithms: () => ["Ed25519", "EdDSA"],
    ...signing((_, parameters) => {
      if (parameters.bytes("context", NO_BYTES).length > 0) throw notSupported("Signing with a context", USE_A_COMMAND);
      return [undefined, {}];
    }),
  },
  { name: "X25519", ...curve25519("x25519"), ...agreement },
];

export const PAIR_ALGORITHMS = [...RSA_ALGORITHMS, ...EC_ALGORITHMS, ...CURVE25519_ALGORITHMS];

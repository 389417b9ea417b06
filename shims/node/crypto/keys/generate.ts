// generateKey and generateKeyPair

import { invalidArgValue, notSupported } from "../../../internal/errors.ts";
import {
  validateInt32,
  validateInteger,
  validateObject,
  validateOneOf,
  validateString,
  validateUint32,
} from "../../../internal/validate.ts";
import { digestNamed, optionsAndCallback, workLater } from "../arguments.ts";
import { curveNamed } from "../curve-table.ts";
import { generateCurve25519Key, generateEcKey } from "../curves.ts";
import { USE_A_COMMAND } from "../errors.ts";
import { randomFillSync } from "../random.ts";
import { generateRsaKey } from "../rsa.ts";
import { toKeyObject } from "./key-object.ts";
import { type AsymmetricKey, publicPart, type RsaKey } from "./material.ts";
import { type KeyEncoding, keyWriter } from "./write.ts";

interface PairOptions {
  modulusLength?: unknown;
  publicExponent?: unknown;
  hashAlgorithm?: unknown;
  mgf1HashAlgorithm?: unknown;
  saltLength?: unknown;
  namedCurve?: unknown;
  paramEncoding?: unknown;
  publicKeyEncoding?: KeyEncoding;
  privateKeyEncoding?: KeyEncoding;
}

const ABSENT_TYPES = /^(dsa|dh|ed448|x448|ml-dsa-.*|ml-kem-.*|slh-dsa-.*)$/;

function rsaGenerator({ modulusLength, publicExponent }: PairOptions): (pss?: RsaKey["pss"]) => RsaKey {
  validateUint32(modulusLength, "options.modulusLength");
  const exponent = publicExponent ?? 0x10001;
  validateUint32(exponent, "options.publicExponent");
  if (exponent < 3 || exponent % 2 === 0)
    throw invalidArgValue("options.publicExponent", exponent, "must be odd and above 1");
  return (pss) => generateRsaKey(modulusLength, BigInt(exponent), pss);
}

function pssGenerator(options: PairOptions): () => RsaKey {
  const generate = rsaGenerator(options);
  const { hashAlgorithm = "sha1", mgf1HashAlgorithm = hashAlgorithm } = options;
  const digest = digestNamed(hashAlgorithm, "options.hashAlgorithm");
  const maskDigest = digestNamed(mgf1HashAlgorithm, "options.mgf1HashAlgorithm");
  const { saltLength = digest.length } = options;
  validateInt32(saltLength, "options.saltLength", 0);
  const isFixed = (options.hashAlgorithm ?? options.mgf1HashAlgorithm ?? options.saltLength) !== undefined;
  return () => generate({ fixed: isFixed ? { digest, maskDigest, saltLength } : undefined });
}

function ecGenerator({ namedCurve, paramEncoding }: PairOptions): () => AsymmetricKey {
  validateString(namedCurve, "options.namedCurve");
  if (paramEncoding === "explicit") throw notSupported("paramEncoding: 'explicit'", "leave it out to name the curve");
  if ((paramEncoding ?? "named") !== "named") throw invalidArgValue("options.paramEncoding", paramEncoding);
  const curve = curveNamed(namedCurve);
  return () => generateEcKey(curve);
}

function generatorOf(type: string, options: PairOptions | undefined): () => AsymmetricKey {
  if (type === "ed25519" || type === "x25519") return () => generateCurve25519Key(type);
  if (ABSENT_TYPES.test(type)) {
    throw notSupported(`A key of type ${type}`, `use rsa, rsa-pss, ec, ed25519 or x25519, or ${USE_A_COMMAND}`);
  }
  if (!["rsa", "rsa-pss", "ec"].includes(type)) throw invalidArgValue("type", type, "must be a supported key type");
  validateObject(options, "options");
  if (type === "rsa-pss") return pssGenerator(options);
  return type === "rsa" ? rsaGenerator(options) : ecGenerator(options);
}

function writerOf(type: string, options: PairOptions | undefined, option: "publicKeyEncoding" | "privateKeyEncoding") {
  const encoding = options?.[option];
  if (encoding === undefined || encoding === null) return toKeyObject;
  if (typeof encoding !== "object") throw invalidArgValue(`options.${option}`, encoding);
  return keyWriter(encoding, type, option === "privateKeyEncoding", `options.${option}`);
}

function preparePair(type: unknown, options?: PairOptions) {
  validateString(type, "type");
  if (options !== undefined) validateObject(options, "options");
  const writePublic = writerOf(type, options, "publicKeyEncoding");
  const writePrivate = writerOf(type, options, "privateKeyEncoding");
  const generate = generatorOf(type, options);
  return () => {
    const key = generate();
    return { publicKey: writePublic(publicPart(key)), privateKey: writePrivate(key) };
  };
}

export const generateKeyPairSync = (type: unknown, options?: PairOptions) => preparePair(type, options)();

export function generateKeyPair(type: unknown, second?: PairOptions, third?: unknown): void {
  const [options, callback] = optionsAndCallback(second, third);
  const generate = preparePair(type, options);
  workLater(callback, () => Object.values(generate()));
}

Object.defineProperty(generateKeyPair, Symbol.for("nodejs.util.promisify.custom"), {
  value: (type: unknown, options?: PairOptions) =>
    new Promise((resolve, reject) => {
      generateKeyPair(type, options, (error: unknown, publicKey: unknown, privateKey: unknown) =>
        error ? reject(error) : resolve({ publicKey, privateKey }),
      );
    }),
});

export function generateKeySync(type: unknown, options?: { length: number }) {
  validateString(type, "type");
  validateObject(options, "options");
  if (type === "aes") validateOneOf(options.length, "options.length", [128, 192, 256]);
  else if (type === "hmac") validateInteger(options.length, "options.length", 8, 2 ** 31 - 1);
  else throw invalidArgValue("type", type, "must be a supported key type");
  return toKeyObject({ kind: "secret", secret: randomFillSync(new Uint8Array(options.length >> 3)) });
}

export function generateKey(type: unknown, second?: { length: number }, third?: unknown): void {
  const [options, callback] = optionsAndCallback(second, third);
  const key = generateKeySync(type, options);
  workLater(callback, () => [key]);
}

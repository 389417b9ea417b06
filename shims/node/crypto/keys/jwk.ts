// JSON Web Keys (RFC 7517, 7518 and 8037).

import { nodeError, notSupported } from "../../../internal/errors.ts";
import { encode } from "../../buffer/bytes.ts";
import { decode } from "../../buffer/encodings.ts";
import { joined } from "../arguments.ts";
import { curveNamed } from "../curve-table.ts";
import { curve25519PrivateKey, curve25519PublicKey, ecPrivateKey, ecPublicKey, POINT_FORMS } from "../curves.ts";
import { areEqual } from "../digest.ts";
import { USE_A_COMMAND } from "../errors.ts";
import { toBytes, toNumber } from "../numbers.ts";
import type { AsymmetricKey, Key } from "./material.ts";
import { tryMakeKey } from "./native.ts";

export type Jwk = Record<string, unknown>;

/** In the order of PKCS #1. */
const RSA_NUMBERS = ["n", "e", "d", "p", "q", "dp", "dq", "qi"];
const CURVE25519_NAMES = { ed25519: "Ed25519", x25519: "X25519" };

export const invalidJwk = (message: string) => nodeError(TypeError, "ERR_CRYPTO_INVALID_JWK", message);

export function memberBytes(jwk: Jwk, name: string): Uint8Array {
  const text = jwk[name];
  if (typeof text !== "string") throw invalidJwk(`Invalid JWK ${jwk.kty} key`);
  return joined(encode(text, "base64url"));
}

function readRsa(jwk: Jwk): AsymmetricKey | undefined {
  const numbers = RSA_NUMBERS.slice(0, jwk.d === undefined ? 2 : undefined).map((name) => memberBytes(jwk, name));
  if (!numbers.every((bytes) => bytes.some(Boolean))) return undefined;
  return tryMakeKey(jwk.d === undefined ? { publicRsa: numbers } : { privateRsa: numbers });
}

function readEc(jwk: Jwk): AsymmetricKey | undefined {
  if (typeof jwk.crv !== "string") return undefined;
  const curve = curveNamed(jwk.crv);
  const coordinates = ["x", "y"].map((name) => toBytes(toNumber(memberBytes(jwk, name)), curve.size));
  const point = joined([POINT_FORMS.uncompressed], ...coordinates);
  if (jwk.d === undefined) return ecPublicKey(curve, point);
  const key = ecPrivateKey(curve, memberBytes(jwk, "d"));
  return key && areEqual(key.point, point) ? key : undefined;
}

function readCurve25519(jwk: Jwk): AsymmetricKey | undefined {
  if (jwk.crv === "Ed448" || jwk.crv === "X448") throw notSupported(`A key on ${jwk.crv}`, USE_A_COMMAND);
  const kind = (["ed25519", "x25519"] as const).find((kind) => CURVE25519_NAMES[kind] === jwk.crv);
  if (kind === undefined) return undefined;
  const point = memberBytes(jwk, "x");
  if (jwk.d === undefined) return curve25519PublicKey(kind, point);
  const key = curve25519PrivateKey(kind, memberBytes(jwk, "d"));
  return key && areEqual(key.point, point) ? key : undefined;
}

const READERS = new Map<unknown, (jwk: Jwk) => AsymmetricKey | undefined>([
  ["RSA", readRsa],
  ["EC", readEc],
  ["OKP", readCurve25519],
]);

export function readJwk(jwk: Jwk): AsymmetricKey {
  if (jwk.kty === "AKP") throw notSupported(`A key of the algorithm ${jwk.alg}`, USE_A_COMMAND);
  const read = READERS.get(jwk.kty);
  if (read === undefined) throw invalidJwk(`${jwk.kty} is not a supported JWK key type`);
  const key = read(jwk);
  if (key === undefined) throw invalidJwk(`Invalid JWK ${jwk.kty} key`);
  return key;
}

const text = (bytes: Uint8Array) => decode(bytes, "base64url");

export function writeJwk(key: Key): Jwk {
  if (key.kind === "secret") return { kty: "oct", k: text(key.secret) };
  if (key.kind === "rsa") {
    if (key.pss) throw nodeError(Error, "ERR_CRYPTO_JWK_UNSUPPORTED_KEY_TYPE", "Unsupported JWK Key Type.");
    const numbers = [key.n, key.e, ...(key.secret ?? [])];
    return { kty: "RSA", ...Object.fromEntries(numbers.map((bytes, place) => [RSA_NUMBERS[place], text(bytes)])) };
  }
  const secret = key.secret && { d: text(key.secret) };
  if (key.kind !== "ec") return { kty: "OKP", crv: CURVE25519_NAMES[key.kind], x: text(key.point), ...secret };
  const middle = 1 + key.curve.size;
  const [x, y] = [key.point.subarray(1, middle), key.point.subarray(middle)].map(text);
  return { kty: "EC", x, y, crv: key.curve.jwkName, ...secret };
}

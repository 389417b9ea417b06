// Keys in DER: SubjectPublicKeyInfo, PKCS #8, PKCS #1 and SEC 1. Readers throw `Malformed`.

import { nodeError, notSupported } from "../../../internal/errors.ts";
import {
  absentCurve,
  CURVES,
  type Curve,
  curve25519PrivateKey,
  curve25519PublicKey,
  ecPrivateKey,
  ecPublicKey,
} from "../curves.ts";
import { invalidKeyType, USE_A_COMMAND } from "../errors.ts";
import * as der from "./der.ts";
import { readPssParameters, writePssParameters } from "./digest-identifiers.ts";
import { type AsymmetricKey, type EcKey, RSA_SECRETS, type RsaKey, rsaKey } from "./material.ts";

export type Structure = "spki" | "pkcs8" | "pkcs1" | "sec1";

const OIDS = {
  rsa: "1.2.840.113549.1.1.1",
  "rsa-pss": "1.2.840.113549.1.1.10",
  ec: "1.2.840.10045.2.1",
  x25519: "1.3.101.110",
  ed25519: "1.3.101.112",
};
const KINDS = Object.keys(OIDS) as (keyof typeof OIDS)[];

function valid<T>(key: T | undefined): T {
  if (key === undefined) throw new der.Malformed();
  return key;
}

function readCurve(parameters: der.Reader): Curve {
  if (parameters.isAt(der.Tag.sequence)) throw absentCurve("given by explicit parameters");
  const oid = parameters.oid();
  const curve = CURVES.find((curve) => curve.oid === oid);
  if (curve === undefined) throw absentCurve(oid);
  return curve;
}

function readKind(algorithm: der.Reader): keyof typeof OIDS {
  const oid = algorithm.oid();
  const kind = KINDS.find((kind) => OIDS[kind] === oid);
  if (kind) return kind;
  throw notSupported(`A key of the algorithm ${oid}`, `use an ${KINDS.join(", ")} key, or ${USE_A_COMMAND}`);
}

/** Either half: a private key is the longer. */
function readPkcs1(bytes: Uint8Array): RsaKey {
  const members = new der.Reader(bytes).sequence();
  const [first, second] = [members.integer(), members.integer()];
  if (!members.isAt(der.Tag.integer)) return valid(rsaKey(first, second));
  const e = members.integer();
  const secrets = RSA_SECRETS.map(() => members.integer());
  return valid(rsaKey(second, e, secrets));
}

function readRsa(bytes: Uint8Array, kind: "rsa" | "rsa-pss", parameters: der.Reader): RsaKey {
  if (kind === "rsa") return readPkcs1(bytes);
  const fixed = parameters.isAt(der.Tag.sequence) ? readPssParameters(parameters.sequence()) : undefined;
  return { ...readPkcs1(bytes), pss: { fixed } };
}

function readSec1(bytes: Uint8Array, knownCurve?: Curve): EcKey {
  const members = new der.Reader(bytes).sequence();
  members.integer();
  const secret = members.octets();
  return valid(ecPrivateKey(knownCurve ?? readCurve(valid(members.explicit(0))), secret));
}

function readPublicKeyInfo(members: der.Reader): AsymmetricKey {
  const algorithm = members.sequence();
  const content = members.bits();
  const kind = readKind(algorithm);
  if (kind === "rsa" || kind === "rsa-pss") return { ...readRsa(content, kind, algorithm), secret: undefined };
  return valid(kind === "ec" ? ecPublicKey(readCurve(algorithm), content) : curve25519PublicKey(kind, content));
}

function readPkcs8(bytes: Uint8Array): AsymmetricKey {
  const members = new der.Reader(bytes).sequence();
  members.integer();
  const algorithm = members.sequence();
  const content = members.octets();
  const kind = readKind(algorithm);
  if (kind === "rsa" || kind === "rsa-pss") return readRsa(content, kind, algorithm);
  if (kind === "ec") return readSec1(content, readCurve(algorithm));
  return valid(curve25519PrivateKey(kind, new der.Reader(content).octets()));
}

export function readStructure(structure: Structure, bytes: Uint8Array): AsymmetricKey {
  if (structure === "spki") return readPublicKeyInfo(new der.Reader(bytes).sequence());
  // As in OpenSSL, PKCS #8 is accepted whichever private structure was named.
  const wrapped = der.attempt(() => readPkcs8(bytes));
  if (wrapped || structure === "pkcs8") return valid(wrapped);
  return structure === "pkcs1" ? readPkcs1(bytes) : readSec1(bytes);
}

function writeAlgorithm(key: AsymmetricKey): Uint8Array {
  if (key.kind === "rsa" && key.pss) {
    return der.sequence(der.oid(OIDS["rsa-pss"]), ...(key.pss.fixed ? [writePssParameters(key.pss.fixed)] : []));
  }
  const oid = der.oid(OIDS[key.kind]);
  if (key.kind === "rsa") return der.sequence(oid, der.NULL);
  return key.kind === "ec" ? der.sequence(oid, der.oid(key.curve.oid)) : der.sequence(oid);
}

function writePkcs1({ n, e, secret }: RsaKey): Uint8Array {
  return der.sequence(...(secret ? [0n, n, e, ...RSA_SECRETS.map((name) => secret[name])] : [n, e]).map(der.integer));
}

function secretOctets({ secret }: { secret?: Uint8Array }): Uint8Array {
  if (secret === undefined) throw invalidKeyType("public", "private");
  return der.octets(secret);
}

function writeSec1(key: EcKey, namesCurve: boolean): Uint8Array {
  const curve = namesCurve ? [der.explicit(0, der.oid(key.curve.oid))] : [];
  return der.sequence(der.integer(1n), secretOctets(key), ...curve, der.explicit(1, der.bits(key.point)));
}

function privateContent(key: AsymmetricKey): Uint8Array {
  if (key.kind === "rsa") return writePkcs1(key);
  return key.kind === "ec" ? writeSec1(key, false) : secretOctets(key);
}

export const incompatibleEncoding = (name: string, reason: string) =>
  nodeError(Error, "ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS", `The selected key encoding ${name} ${reason}.`);

export const misfit = (structure: "pkcs1" | "sec1") =>
  incompatibleEncoding(structure, `can only be used for ${structure === "pkcs1" ? "RSA" : "EC"} keys`);

export function writeStructure(structure: Structure, key: AsymmetricKey): Uint8Array {
  if (structure === "spki") {
    const content = key.kind === "rsa" ? writePkcs1({ ...key, secret: undefined }) : key.point;
    return der.sequence(writeAlgorithm(key), der.bits(content));
  }
  if (structure === "pkcs8") return der.sequence(der.integer(0n), writeAlgorithm(key), der.octets(privateContent(key)));
  if (structure === "pkcs1" && key.kind === "rsa") return writePkcs1(key);
  if (structure === "sec1" && key.kind === "ec") return writeSec1(key, true);
  throw misfit(structure);
}

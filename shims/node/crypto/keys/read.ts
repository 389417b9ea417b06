// Reads a public or private key from any of the forms in which node:crypto takes one.

import { invalidArgType, invalidArgValue, nodeError } from "../../../internal/errors.ts";
import { validateObject, validateOneOf, validateString } from "../../../internal/validate.ts";
import { BINARY_TYPES, bytesOf, isBinary } from "../arguments.ts";
import { curve25519PrivateKey, curve25519PublicKey, curveNamed, ecPrivateKey, ecPublicKey } from "../curves.ts";
import { invalidKeyType, opensslError } from "../errors.ts";
import { readFields } from "../x509/fields.ts";
import { attempt } from "./der.ts";
import { invalidJwk, type Jwk, readJwk } from "./jwk.ts";
import { type AsymmetricKey, heldKey, publicPart, typeOf } from "./material.ts";
import { decryptLegacy, decryptPkcs8, isEncryptedPkcs8 } from "./passphrase.ts";
import { type PemBlock, readPem } from "./pem.ts";
import { readStructure, type Structure } from "./structures.ts";

interface KeyInput {
  key?: unknown;
  format?: unknown;
  type?: unknown;
  passphrase?: unknown;
  encoding?: unknown;
  asymmetricKeyType?: unknown;
  namedCurve?: unknown;
}

const KEY_TYPES = [...BINARY_TYPES, "KeyObject", "CryptoKey"];

/** In the order in which they are looked for, when the text has several blocks. */
const PUBLIC_LABELS = ["PUBLIC KEY", "RSA PUBLIC KEY", "CERTIFICATE"];
const STRUCTURES: Record<string, Structure | undefined> = {
  "PUBLIC KEY": "spki",
  "RSA PUBLIC KEY": "pkcs1",
  "PRIVATE KEY": "pkcs8",
  "ENCRYPTED PRIVATE KEY": "pkcs8",
  "RSA PRIVATE KEY": "pkcs1",
  "EC PRIVATE KEY": "sec1",
};

function readBlock({ label, bytes, dekInfo }: PemBlock, passphrase?: Uint8Array): AsymmetricKey | undefined {
  if (label === "CERTIFICATE") return readStructure("spki", readFields(bytes).keyInfo);
  const structure = STRUCTURES[label];
  if (structure === undefined) return undefined;
  if (!dekInfo && !label.startsWith("ENCRYPTED")) return readStructure(structure, bytes);
  if (passphrase === undefined) throw opensslError("interrupted or cancelled");
  const plain = dekInfo ? decryptLegacy(bytes, dekInfo, passphrase) : decryptPkcs8(bytes, passphrase);
  // Once in 256 times, a wrong passphrase leaves valid padding.
  const key = attempt(() => readStructure(structure, plain));
  if (key === undefined) throw opensslError("bad decrypt");
  return key;
}

function fromPem(source: Uint8Array, needsSecret: boolean, passphrase?: Uint8Array): AsymmetricKey | undefined {
  const blocks = readPem(source);
  const publicBlocks = needsSecret
    ? []
    : PUBLIC_LABELS.flatMap((label) => blocks.filter((block) => block.label === label));
  const block = publicBlocks[0] ?? blocks.find(({ label }) => label.endsWith("PRIVATE KEY"));
  return block && readBlock(block, passphrase);
}

function fromDer(bytes: Uint8Array, structure: Structure, passphrase?: Uint8Array): AsymmetricKey | undefined {
  if (structure !== "pkcs8" || !isEncryptedPkcs8(bytes)) return readStructure(structure, bytes);
  if (passphrase) return readBlock({ label: "ENCRYPTED PRIVATE KEY", bytes }, passphrase);
  throw nodeError(TypeError, "ERR_MISSING_PASSPHRASE", "Passphrase required for encrypted key");
}

function fromRaw(bytes: Uint8Array, { format, asymmetricKeyType: kind, namedCurve }: KeyInput, name: string) {
  validateOneOf(kind, `${name}.asymmetricKeyType`, ["ec", "ed25519", "x25519"] as const);
  const isPrivate = format === "raw-private";
  let key: AsymmetricKey | undefined;
  if (kind === "ec") {
    validateString(namedCurve, `${name}.namedCurve`);
    key = (isPrivate ? ecPrivateKey : ecPublicKey)(curveNamed(namedCurve), bytes);
  } else {
    key = (isPrivate ? curve25519PrivateKey : curve25519PublicKey)(kind, bytes);
  }
  if (key === undefined) throw nodeError(TypeError, "ERR_INVALID_ARG_VALUE", "Invalid key data");
  return key;
}

function fromJwk(jwk: unknown, needsSecret: boolean, name: string): AsymmetricKey {
  validateObject(jwk, name);
  const key = readJwk(jwk as Jwk);
  if (needsSecret && !key.secret) throw invalidJwk("JWK does not contain private key material");
  return key;
}

function fromBytes(input: KeyInput, needsSecret: boolean, name: string): AsymmetricKey {
  const { format = "pem", type, encoding } = input;
  const bytes = bytesOf(input.key, `${name}.key`, encoding, KEY_TYPES);
  if (format === "raw-private" || (format === "raw-public" && !needsSecret)) return fromRaw(bytes, input, name);
  if (format !== "pem" && format !== "der") throw invalidArgValue(`${name}.format`, format);
  const structure = (["pkcs1", "pkcs8", "sec1", "spki"] as const).find((structure) => structure === type);
  if ((!structure && (format === "der" || type !== undefined)) || (structure === "spki" && needsSecret)) {
    throw invalidArgValue(`${name}.type`, type);
  }
  const passphrase =
    input.passphrase === undefined ? undefined : bytesOf(input.passphrase, `${name}.passphrase`, encoding);
  const key = attempt(() =>
    format === "der" && structure ? fromDer(bytes, structure, passphrase) : fromPem(bytes, needsSecret, passphrase),
  );
  if (key === undefined || (needsSecret && !key.secret)) throw opensslError("unsupported");
  return key;
}

function readKey(given: unknown, needsSecret: boolean, name: string): AsymmetricKey {
  if (isBinary(given)) return fromBytes({ key: given }, needsSecret, name);
  if (typeof given !== "object" || given === null) throw invalidArgType(name, KEY_TYPES, given);
  const input: KeyInput = given;
  const key = heldKey(given) ?? heldKey(input.key);
  if (key === undefined) {
    return input.format === "jwk"
      ? fromJwk(input.key, needsSecret, `${name}.key`)
      : fromBytes(input, needsSecret, name);
  }
  if (key.kind !== "secret" && (key.secret || !needsSecret)) return key;
  throw invalidKeyType(typeOf(key), needsSecret ? "private" : "private or public");
}

export const readPrivateKey = (given: unknown, name = "key") => readKey(given, true, name);

/** A private key serves too. */
export const readPublicKey = (given: unknown, name = "key") => publicPart(readKey(given, false, name));

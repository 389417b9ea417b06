// Reads a public or private key from any of the forms in which node:crypto takes one.

import { invalidArgType, invalidArgValue, nodeError } from "../../../internal/errors.ts";
import { validateObject, validateOneOf, validateString } from "../../../internal/validate.ts";
import { BINARY_TYPES, bytesOf, isBinary } from "../arguments.ts";
import { curveNamed } from "../curve-table.ts";
import { curve25519PrivateKey, curve25519PublicKey, ecPrivateKey, ecPublicKey } from "../curves.ts";
import { invalidKeyType, opensslError } from "../errors.ts";
import { invalidJwk, type Jwk, readJwk } from "./jwk.ts";
import { type AsymmetricKey, heldKey, publicPart, typeOf } from "./material.ts";
import { makeKey, type Source, tryMakeKey } from "./native.ts";
import { readPem, writePem } from "./pem.ts";
import type { Structure } from "./structures.ts";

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
const PUBLIC_BLOCKS: [label: string, source: (bytes: Uint8Array) => Source][] = [
  ["PUBLIC KEY", (spki) => ({ spki })],
  ["RSA PUBLIC KEY", (publicPkcs1) => ({ publicPkcs1 })],
  ["CERTIFICATE", (certificate) => ({ certificate })],
];

function fromPem(text: Uint8Array, needsSecret: boolean, passphrase?: Uint8Array): AsymmetricKey {
  const blocks = readPem(text);
  for (const [wanted, source] of needsSecret ? [] : PUBLIC_BLOCKS) {
    const block = blocks.find(({ label }) => label === wanted);
    if (block) return makeKey(source(block.bytes));
  }
  const block = blocks.find(({ label }) => label.endsWith("PRIVATE KEY"));
  if (!block) throw opensslError("unsupported");
  if (!passphrase && (block.dekInfo || block.label.startsWith("ENCRYPTED"))) {
    throw opensslError("interrupted or cancelled");
  }
  return makeKey({ privatePem: [bytesOf(writePem(block), "key"), passphrase] });
}

function fromDer(bytes: Uint8Array, structure: Structure, needsSecret: boolean, passphrase?: Uint8Array) {
  if (structure === "spki") return makeKey({ spki: bytes });
  const publicKey = structure === "pkcs1" && !needsSecret ? tryMakeKey({ publicPkcs1: bytes }) : undefined;
  return publicKey ?? makeKey({ privateDer: [bytes, passphrase] });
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
  return format === "der" && structure
    ? fromDer(bytes, structure, needsSecret, passphrase)
    : fromPem(bytes, needsSecret, passphrase);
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

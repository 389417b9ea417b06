// Writes a public or private key in the form that `export` or `generateKeyPair` was asked for.

import { invalidArgValue, nodeError } from "../../../internal/errors.ts";
import { validateOneOf } from "../../../internal/validate.ts";
import { bytesOf, isBinary, joined } from "../arguments.ts";
import { cipherNamed } from "../cipher-table.ts";
import { pointIn } from "../curves.ts";
import { type Jwk, writeJwk } from "./jwk.ts";
import type { AsymmetricKey } from "./material.ts";
import { writePem } from "./pem.ts";
import { type Encryption, type Structure, writeStructure } from "./structures.ts";

export interface KeyEncoding {
  format?: unknown;
  type?: unknown;
  cipher?: unknown;
  passphrase?: unknown;
  encoding?: unknown;
}

export type KeyWriter = (key: AsymmetricKey) => Buffer | string | Jwk;

const LABEL_PREFIXES = { spki: "", pkcs8: "", pkcs1: "RSA ", sec1: "EC " };

const incompatibleEncoding = (name: string, reason: string) =>
  nodeError(Error, "ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS", `The selected key encoding ${name} ${reason}.`);

function structureOf(type: unknown, kind: string, isPrivate: boolean, name: string): Structure {
  const allowed: Structure[] = isPrivate ? ["pkcs8", "pkcs1", "sec1"] : ["spki", "pkcs1"];
  const structure = allowed.find((structure) => structure === type);
  if (structure === undefined) throw invalidArgValue(name, type);
  if ((structure === "pkcs1" && kind !== "rsa") || (structure === "sec1" && kind !== "ec")) {
    throw incompatibleEncoding(structure, `can only be used for ${structure === "pkcs1" ? "RSA" : "EC"} keys`);
  }
  return structure;
}

function encryptionOf({ cipher, passphrase, encoding }: KeyEncoding, name: string): Encryption | undefined {
  if ((cipher ?? passphrase) === undefined) return undefined;
  if (typeof cipher !== "string") throw invalidArgValue(`${name}.cipher`, cipher);
  if (!isBinary(passphrase)) throw invalidArgValue(`${name}.passphrase`, passphrase);
  return { nid: cipherNamed(cipher).nid, passphrase: joined(bytesOf(passphrase, `${name}.passphrase`, encoding)) };
}

function rawWriter({ format, type = "uncompressed" }: KeyEncoding, name: string): KeyWriter {
  validateOneOf(type, `${name}.type`, ["compressed", "uncompressed"] as const);
  return (key) => {
    if (key.kind === "rsa") throw incompatibleEncoding(String(format), "cannot be used for RSA keys");
    return joined(key.secret ?? (key.kind === "ec" ? pointIn(type, key) : key.point));
  };
}

/** Checks the options first, so that a mistake is known before a key is generated. */
export function keyWriter(options: KeyEncoding, kind: string, isPrivate: boolean, name: string): KeyWriter {
  const { format } = options;
  if (format === "jwk" || format === (isPrivate ? "raw-private" : "raw-public")) {
    if (isPrivate && options.passphrase !== undefined)
      throw incompatibleEncoding(String(format), "does not support encryption");
    return format === "jwk" ? writeJwk : rawWriter(options, name);
  }
  if (format !== "pem" && format !== "der") throw invalidArgValue(`${name}.format`, format);
  const structure = structureOf(options.type, kind, isPrivate, `${name}.type`);
  const encryption = isPrivate ? encryptionOf(options, name) : undefined;
  if (encryption && format === "der" && structure !== "pkcs8") {
    throw incompatibleEncoding(structure, "does not support encryption");
  }

  return (key) => {
    const bytes = joined(writeStructure(structure, key, encryption));
    if (format === "der") return bytes;
    if (encryption && structure !== "pkcs8") return bytes.toString();
    const prefix = encryption ? "ENCRYPTED " : LABEL_PREFIXES[structure];
    return writePem({ label: `${prefix}${isPrivate ? "PRIVATE" : "PUBLIC"} KEY`, bytes });
  };
}

// X509Certificate

import type { X509CheckOptions } from "node:crypto";
import { invalidArgType, invalidArgValue, nodeError, notSupported } from "../../../internal/errors.ts";
import { decode } from "../../buffer/encodings.ts";
import { bytesOf, digestNamed, joined, VIEW_TYPES } from "../arguments.ts";
import { constants } from "../constants.ts";
import { areEqual, digestOf } from "../digest.ts";
import { opensslError, USE_A_COMMAND } from "../errors.ts";
import { attempt, Reader } from "../keys/der.ts";
import { readPssParameters } from "../keys/digest-identifiers.ts";
import { type KeyObject, toKeyObject } from "../keys/key-object.ts";
import { type AsymmetricKey, typeOf } from "../keys/material.ts";
import { readPem, writePem } from "../keys/pem.ts";
import { keyObjects } from "../keys/registry.ts";
import { readStructure, writeStructure } from "../keys/structures.ts";
import { bitLength, toBytes } from "../numbers.ts";
import { verifyMessage } from "../signatures.ts";
import { type Fields, readFields } from "./fields.ts";
import { matchEmail, matchHost, validateQuery, valuesOf } from "./matching.ts";
import { generalNameText, nameText } from "./names.ts";

const SIGNATURES: Record<string, [name: string, kind: AsymmetricKey["kind"], digest?: string] | undefined> = {
  "1.2.840.113549.1.1.4": ["md5WithRSAEncryption", "rsa", "md5"],
  "1.2.840.113549.1.1.5": ["sha1WithRSAEncryption", "rsa", "sha1"],
  "1.2.840.113549.1.1.10": ["rsassaPss", "rsa"],
  "1.2.840.113549.1.1.11": ["sha256WithRSAEncryption", "rsa", "sha256"],
  "1.2.840.113549.1.1.12": ["sha384WithRSAEncryption", "rsa", "sha384"],
  "1.2.840.113549.1.1.13": ["sha512WithRSAEncryption", "rsa", "sha512"],
  "1.2.840.10045.4.1": ["ecdsa-with-SHA1", "ec", "sha1"],
  "1.2.840.10045.4.3.2": ["ecdsa-with-SHA256", "ec", "sha256"],
  "1.2.840.10045.4.3.3": ["ecdsa-with-SHA384", "ec", "sha384"],
  "1.2.840.10045.4.3.4": ["ecdsa-with-SHA512", "ec", "sha512"],
  "1.3.101.112": ["ED25519", "ed25519"],
};

const SHOWN = [
  "subject",
  "subjectAltName",
  "issuer",
  "infoAccess",
  "validFrom",
  "validTo",
  "validFromDate",
  "validToDate",
  "fingerprint",
  "fingerprint256",
  "fingerprint512",
  "keyUsage",
  "serialNumber",
  "signatureAlgorithm",
  "signatureAlgorithmOid",
] as const;

const upperHex = (bytes: Uint8Array) => decode(bytes, "hex").toUpperCase();

function dateText(date: Date): string {
  const [, day, month, year, time] = date.toUTCString().split(" ");
  return time === undefined ? "Bad time value" : `${month} ${day.replace(/^0/, " ")} ${time} ${year} GMT`;
}

function grouped(pairs: [string, string][], listsAll: boolean): Record<string, string | string[]> {
  const groups = Object.create(null);
  for (const [type] of pairs) {
    const values = valuesOf(pairs, type);
    groups[type] = listsAll || values.length > 1 ? values : values[0];
  }
  return groups;
}

/** One spelling for each address, or nothing if the text is none. */
function canonicalAddress(text: string): string | undefined {
  if (/^\d+(\.\d+){3}$/.test(text)) return text.split(".").every((part) => Number(part) < 256) ? text : undefined;
  return /^[\da-f:.]+$/i.test(text) ? URL.parse(`http://[${text}]`)?.hostname : undefined;
}

function keyOfType(holder: unknown, type: "public" | "private"): AsymmetricKey {
  const key = keyObjects.get(holder as object);
  if (key === undefined) throw invalidArgType("pkey", "KeyObject", holder);
  if (key.kind === "secret" || typeOf(key) !== type) throw invalidArgValue("pkey", holder);
  return key;
}

function legacyKeyFields(key: AsymmetricKey): object {
  if (key.kind === "rsa") {
    const [modulus, exponent] = [key.n, key.e].map((number) => number.toString(16).toUpperCase());
    return { modulus, exponent: `0x${exponent}`, pubkey: joined(writeStructure("spki", key)), bits: bitLength(key.n) };
  }
  if (key.kind !== "ec") return {};
  const { name, jwkName } = key.curve;
  const nistCurve = jwkName === name ? undefined : jwkName;
  return { pubkey: joined(key.point), bits: Number(/\d{3}/.exec(name)), asn1Curve: name, nistCurve };
}

export class X509Certificate {
  readonly #fields: Fields;
  /** Only a certificate from a TLS connection knows its issuer. */
  declare issuerCertificate: X509Certificate | undefined;

  constructor(source: unknown) {
    const bytes = bytesOf(source, "buffer", "utf8", ["string", ...VIEW_TYPES]);
    const block = readPem(bytes).find(({ label }) => label.endsWith("CERTIFICATE"));
    const fields = attempt(() => readFields(joined(block?.bytes ?? bytes)));
    if (fields === undefined) throw opensslError("no start line");
    this.#fields = fields;
  }

  get subject() {
    return nameText(this.#fields.subject) || undefined;
  }

  get subjectAltName() {
    return this.#fields.altNames?.map(generalNameText).join(", ");
  }

  get issuer() {
    return nameText(this.#fields.issuer) || undefined;
  }

  get infoAccess() {
    return this.#fields.access?.map(generalNameText).join("\n");
  }

  get validFrom() {
    return dateText(this.#fields.from);
  }

  get validTo() {
    return dateText(this.#fields.to);
  }

  get validFromDate() {
    return new Date(this.#fields.from);
  }

  get validToDate() {
    return new Date(this.#fields.to);
  }

  #fingerprint(digest: string): string {
    return upperHex(digestOf(digestNamed(digest, "digest"), this.#fields.raw)).replace(/..(?!$)/g, "$&:");
  }

  get fingerprint() {
    return this.#fingerprint("sha1");
  }

  get fingerprint256() {
    return this.#fingerprint("sha256");
  }

  get fingerprint512() {
    return this.#fingerprint("sha512");
  }

  /** As in Node, the extended usage. */
  get keyUsage() {
    return this.#fields.purposes?.slice();
  }

  get serialNumber() {
    return this.#fields.serial === 0n ? "0" : upperHex(toBytes(this.#fields.serial));
  }

  get signatureAlgorithm() {
    return SIGNATURES[this.#fields.algorithm]?.[0];
  }

  get signatureAlgorithmOid() {
    return this.#fields.algorithm;
  }

  get raw(): Buffer {
    return joined(this.#fields.raw);
  }

  get #key(): AsymmetricKey {
    const key = attempt(() => readStructure("spki", this.#fields.keyInfo));
    if (key === undefined) throw opensslError("unsupported");
    return key;
  }

  get publicKey(): KeyObject {
    return toKeyObject(this.#key);
  }

  get ca() {
    return this.#fields.isAuthority && this.#fields.maySign;
  }

  toString(): string {
    return writePem({ label: "CERTIFICATE", bytes: this.#fields.raw });
  }

  toJSON(): string {
    return this.toString();
  }

  checkHost(name: unknown, options: X509CheckOptions = {}): string | undefined {
    validateQuery(name, "name", options);
    return matchHost(this.#fields, name, options);
  }

  checkEmail(email: unknown, options: X509CheckOptions = {}): string | undefined {
    validateQuery(email, "email", options);
    return matchEmail(this.#fields, email, options);
  }

  checkIP(ip: unknown, options: X509CheckOptions = {}): string | undefined {
    validateQuery(ip, "ip", options);
    const address = canonicalAddress(ip);
    if (address === undefined) throw nodeError(TypeError, "ERR_INVALID_ARG_VALUE", "Invalid IP");
    return valuesOf(this.#fields.altNames, "IP Address").map(canonicalAddress).includes(address) ? ip : undefined;
  }

  /** As in Node, by names and identifiers alone. `verify` checks the signature. */
  checkIssued(other: unknown): boolean {
    if (!(other instanceof X509Certificate)) throw invalidArgType("otherCert", "X509Certificate", other);
    const { keyId, maySign } = other.#fields;
    const { issuerKeyId } = this.#fields;
    const isSameName = this.issuer?.toLowerCase() === other.subject?.toLowerCase();
    return isSameName && maySign && (!keyId || !issuerKeyId || areEqual(keyId, issuerKeyId));
  }

  checkPrivateKey(key: unknown): boolean {
    return areEqual(writeStructure("spki", keyOfType(key, "private")), writeStructure("spki", this.#key));
  }

  verify(publicKey: unknown): boolean {
    const key = keyOfType(publicKey, "public");
    const { algorithm, parameters, signed, signature } = this.#fields;
    const [name, kind, digest] = SIGNATURES[algorithm] ?? [];
    if (name === undefined) throw notSupported(`A certificate signed with ${algorithm}`, USE_A_COMMAND);
    if (kind !== key.kind) return false;
    if (name !== "rsassaPss") {
      return verifyMessage(key, digest ? digestNamed(digest, "digest") : undefined, signed, {}, signature);
    }
    const pss = parameters && attempt(() => readPssParameters(new Reader(parameters)));
    const scheme = { ...pss, padding: constants.RSA_PKCS1_PSS_PADDING };
    return pss !== undefined && verifyMessage(key, pss.digest, signed, scheme, signature);
  }

  toLegacyObject(): object {
    const { subject, issuer, access } = this.#fields;
    let key: object = {};
    try {
      key = legacyKeyFields(this.#key);
    } catch {
      // The rest is of use even if the key is of a kind that we cannot read.
    }
    return {
      subject: grouped(subject.flat(), false),
      issuer: grouped(issuer.flat(), false),
      subjectaltname: this.subjectAltName,
      infoAccess: access && grouped(access, true),
      ca: this.ca,
      modulus: undefined,
      exponent: undefined,
      pubkey: undefined,
      bits: undefined,
      valid_from: this.validFrom,
      valid_to: this.validTo,
      fingerprint: this.fingerprint,
      fingerprint256: this.fingerprint256,
      fingerprint512: this.fingerprint512,
      ext_key_usage: this.keyUsage,
      serialNumber: this.serialNumber,
      raw: this.raw,
      asn1Curve: undefined,
      nistCurve: undefined,
      ...key,
    };
  }

  [Symbol.for("nodejs.util.inspect.custom")](depth: number, options: object, inspect: (...args: unknown[]) => string) {
    const shown = Object.fromEntries(SHOWN.map((name) => [name, this[name]]));
    return `X509Certificate ${inspect(shown, { ...options, depth: depth && depth - 1 })}`;
  }
}

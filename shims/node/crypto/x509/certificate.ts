// X509Certificate

import type { X509CheckOptions } from "node:crypto";
import { bindOps } from "../../../internal/core.ts";
import { invalidArgType, invalidArgValue } from "../../../internal/errors.ts";
import { decode } from "../../buffer/encodings.ts";
import { bytesOf, digestNamed, joined, VIEW_TYPES } from "../arguments.ts";
import { digestOf } from "../digest.ts";
import { opensslError } from "../errors.ts";
import { type KeyObject, toKeyObject } from "../keys/key-object.ts";
import { type AsymmetricKey, typeOf } from "../keys/material.ts";
import { haveSamePublicHalf, makeKey } from "../keys/native.ts";
import { readPem, writePem } from "../keys/pem.ts";
import { keyObjects } from "../keys/registry.ts";
import { writeStructure } from "../keys/structures.ts";
import { toNumber } from "../numbers.ts";
import { findName } from "./matching.ts";
import { type DistinguishedName, type GeneralName, generalNameText, nameText, valueText } from "./names.ts";

/** As in `runtime/certificates/src/fields.rs`. */
interface Fields {
  serial: string;
  issuer: DistinguishedName;
  subject: DistinguishedName;
  from: string;
  to: string;
  algorithm: string | null;
  algorithmOid: string;
  isAuthority: boolean;
  altNames: GeneralName[] | null;
  purposes: string[] | null;
  access: GeneralName[] | null;
}

const ops = bindOps<{
  op_x509_read(der: Uint8Array): [Fields, raw: Uint8Array];
  op_x509_is_issued_by(der: Uint8Array, issuer: Uint8Array): boolean;
  op_x509_is_signed_by(der: Uint8Array, key: number): boolean;
}>();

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

function grouped(pairs: GeneralName[], listsAll: boolean): Record<string, string | string[]> {
  const groups = Object.create(null);
  for (const [type, same] of Map.groupBy(pairs, ([type]) => type)) {
    const values = same.map(([, value]) => valueText(value));
    groups[type] = listsAll || values.length > 1 ? values : values[0];
  }
  return groups;
}

function keyOfType(holder: unknown, type: "public" | "private"): AsymmetricKey {
  const key = keyObjects.get(holder as object);
  if (key === undefined) throw invalidArgType("pkey", "KeyObject", holder);
  if (key.kind === "secret" || typeOf(key) !== type) throw invalidArgValue("pkey", holder);
  return key;
}

function legacyKeyFields(key: AsymmetricKey): object {
  if (key.kind === "rsa") {
    const [modulus, exponent] = [key.n, key.e].map((number) => toNumber(number).toString(16).toUpperCase());
    return { modulus, exponent: `0x${exponent}`, pubkey: joined(writeStructure("spki", key)), bits: key.bits };
  }
  if (key.kind !== "ec") return {};
  const { name, jwkName } = key.curve;
  const nistCurve = jwkName === name ? undefined : jwkName;
  return { pubkey: joined(key.point), bits: Number(/\d{3}/.exec(name)), asn1Curve: name, nistCurve };
}

export class X509Certificate {
  readonly #fields: Fields;
  readonly #raw: Uint8Array;
  /** Only a certificate from a TLS connection knows its issuer. */
  declare issuerCertificate: X509Certificate | undefined;

  constructor(source: unknown) {
    const bytes = bytesOf(source, "buffer", "utf8", ["string", ...VIEW_TYPES]);
    const block = readPem(bytes).find(({ label }) => label.endsWith("CERTIFICATE"));
    try {
      [this.#fields, this.#raw] = ops.op_x509_read(block?.bytes ?? bytes);
    } catch (error) {
      throw block ? error : opensslError("no start line");
    }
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
    return this.#fields.from;
  }

  get validTo() {
    return this.#fields.to;
  }

  get validFromDate() {
    return new Date(this.#fields.from);
  }

  get validToDate() {
    return new Date(this.#fields.to);
  }

  #fingerprint(digest: string): string {
    return upperHex(digestOf(digestNamed(digest, "digest"), this.#raw)).replace(/..(?!$)/g, "$&:");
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
    return this.#fields.serial;
  }

  get signatureAlgorithm() {
    return this.#fields.algorithm ?? undefined;
  }

  get signatureAlgorithmOid() {
    return this.#fields.algorithmOid;
  }

  get raw(): Buffer {
    return joined(this.#raw);
  }

  get #key(): AsymmetricKey {
    return makeKey({ certificate: this.#raw });
  }

  get publicKey(): KeyObject {
    return toKeyObject(this.#key);
  }

  get ca() {
    return this.#fields.isAuthority;
  }

  toString(): string {
    return writePem({ label: "CERTIFICATE", bytes: this.#raw });
  }

  toJSON(): string {
    return this.toString();
  }

  checkHost(name: unknown, options: X509CheckOptions = {}): string | undefined {
    return findName(this.#raw, "host", name, options);
  }

  checkEmail(email: unknown, options: X509CheckOptions = {}): string | undefined {
    return findName(this.#raw, "email", email, options);
  }

  checkIP(ip: unknown, options: X509CheckOptions = {}): string | undefined {
    return findName(this.#raw, "address", ip, options);
  }

  /** As in Node, by names and identifiers alone. `verify` checks the signature. */
  checkIssued(other: unknown): boolean {
    if (!(other instanceof X509Certificate)) throw invalidArgType("otherCert", "X509Certificate", other);
    return ops.op_x509_is_issued_by(this.#raw, other.#raw);
  }

  checkPrivateKey(key: unknown): boolean {
    return haveSamePublicHalf(keyOfType(key, "private"), this.#key);
  }

  verify(publicKey: unknown): boolean {
    return ops.op_x509_is_signed_by(this.#raw, keyOfType(publicKey, "public").handle.id);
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
      infoAccess: access ? grouped(access, true) : undefined,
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

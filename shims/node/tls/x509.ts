// The X509Certificate of node:crypto, which TLS sockets give too.
import { invalidArgType, invalidArgValue } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { attempt } from "../crypto/keys/der.ts";
import { createPublicKey, KeyObject } from "../crypto/keys/key-object.ts";
import { writePem } from "../crypto/keys/pem.ts";
import { canonicalIp, isIP } from "../net/ip.ts";
import { type Attribute, Certificate } from "./certificate.ts";
import { codedError } from "./errors.ts";
import { coversHost } from "./identity.ts";
import { describeCertificate, formatTime } from "./peer-certificate.ts";
import { bytesOfOption, certificatesIn, isSignedBy } from "./trust.ts";

const SHOWN = `subject subjectAltName issuer infoAccess validFrom validTo validFromDate validToDate fingerprint
  fingerprint256 fingerprint512 keyUsage serialNumber`.split(/\s+/);

const escaped = (value: string) => value.replace(/[,+"\\<>;]/g, "\\$&").replaceAll("\n", "\\0A");
const formatName = (name: Attribute[]) =>
  name.map(([key, value]) => `${key}=${escaped(value)}`).join("\n") || undefined;
const valuesOf = (attributes: Attribute[] | undefined, wanted: string) =>
  (attributes ?? []).filter(([name]) => name === wanted).map(([, value]) => value);

function validateKey(key: unknown, type: string): asserts key is KeyObject {
  if (!(key instanceof KeyObject)) throw invalidArgType("pkey", "KeyObject", key);
  if (key.type !== type) throw invalidArgValue("pkey", key);
}

export class X509Certificate {
  readonly #certificate: Certificate;
  readonly #described: ReturnType<typeof describeCertificate>;
  #issuerCertificate?: X509Certificate;

  constructor(buffer: unknown) {
    const bytes = certificatesIn(buffer, "buffer")[0] ?? Buffer.from(bytesOfOption(buffer, "buffer"));
    const certificate = attempt(() => new Certificate(bytes));
    if (!certificate) throw codedError("ERR_OSSL_PEM_NO_START_LINE", "error:0480006C:PEM routines::no start line");
    this.#certificate = certificate;
    this.#described = describeCertificate(certificate);
  }

  static ofChain([first, ...rest]: Uint8Array[]): X509Certificate | undefined {
    const certificate = first && new X509Certificate(first);
    if (certificate) certificate.#issuerCertificate = X509Certificate.ofChain(rest);
    return certificate;
  }

  get subject() {
    return formatName(this.#certificate.subject);
  }
  get issuer() {
    return formatName(this.#certificate.issuer);
  }
  get issuerCertificate() {
    return this.#issuerCertificate;
  }
  get subjectAltName() {
    return this.#described.subjectaltname;
  }
  get infoAccess() {
    return this.#certificate.infoAccess?.map((entry) => entry.join(":")).join("\n");
  }
  get validFrom() {
    return formatTime(this.#certificate.validFrom);
  }
  get validTo() {
    return formatTime(this.#certificate.validTo);
  }
  get validFromDate() {
    return new Date(this.#certificate.validFrom);
  }
  get validToDate() {
    return new Date(this.#certificate.validTo);
  }
  get fingerprint() {
    return this.#described.fingerprint;
  }
  get fingerprint256() {
    return this.#described.fingerprint256;
  }
  get fingerprint512() {
    return this.#described.fingerprint512;
  }
  get keyUsage() {
    return this.#described.ext_key_usage;
  }
  get serialNumber() {
    return this.#described.serialNumber;
  }
  get signatureAlgorithmOid() {
    return this.#certificate.signatureAlgorithm;
  }
  get raw() {
    return this.#described.raw;
  }
  get ca() {
    return this.#described.ca;
  }
  get publicKey() {
    return createPublicKey({ key: this.#certificate.publicKey, format: "der", type: "spki" });
  }

  /** The subject's own attribute counts only where there is no alternative name of the kind. */
  #claims(kind: string, attribute: string, subject = "default"): string[] {
    const names = valuesOf(this.#certificate.altNames, kind);
    const readsSubject = subject === "always" || (subject === "default" && names.length === 0);
    return readsSubject ? [...names, ...valuesOf(this.#certificate.subject, attribute)] : names;
  }

  checkHost(name: string, options?: { subject?: string; wildcards?: boolean }): string | undefined {
    validateString(name, "name");
    const usable = (pattern: string) => options?.wildcards !== false || !pattern.includes("*");
    return this.#claims("DNS", "CN", options?.subject).find((pattern) => usable(pattern) && coversHost(pattern, name));
  }

  checkEmail(email: string, options?: { subject?: string }): string | undefined {
    validateString(email, "email");
    return this.#claims("email", "emailAddress", options?.subject).find((claim) => claim === email);
  }

  checkIP(ip: string): string | undefined {
    validateString(ip, "ip");
    if (!isIP(ip)) throw invalidArgValue("ip", ip);
    const addresses = valuesOf(this.#certificate.altNames, "IP Address").filter(isIP).map(canonicalIp);
    return addresses.includes(canonicalIp(ip)) ? ip : undefined;
  }

  checkIssued(otherCert: unknown): boolean {
    if (!(otherCert instanceof X509Certificate)) throw invalidArgType("otherCert", "X509Certificate", otherCert);
    return this.#certificate.namesAsIssuer(otherCert.#certificate);
  }

  checkPrivateKey(key: unknown): boolean {
    validateKey(key, "private");
    return createPublicKey(key).equals(this.publicKey);
  }

  verify(key: unknown): boolean {
    validateKey(key, "public");
    return isSignedBy(this.#certificate, key);
  }

  toLegacyObject(): object {
    return describeCertificate(this.#certificate);
  }

  toString(): string {
    return writePem({ label: "CERTIFICATE", bytes: this.#certificate.raw });
  }

  toJSON(): string {
    return this.toString();
  }

  [Symbol.for("nodejs.util.inspect.custom")](_depth: number, options: object, inspect: (...args: object[]) => string) {
    return `X509Certificate ${inspect(Object.fromEntries(SHOWN.map((name) => [name, Reflect.get(this, name)])), options)}`;
  }
}

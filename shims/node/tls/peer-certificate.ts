// A certificate as `getPeerCertificate` shows it.
import { Buffer } from "../buffer/index.ts";
import { hash } from "../crypto/hash.ts";
import type { AsymmetricKey } from "../crypto/keys/material.ts";
import { readStructure } from "../crypto/keys/structures.ts";
import { bitLength, toBytes, toNumber } from "../crypto/numbers.ts";
import type { Attribute, Certificate } from "./certificate.ts";

export type PeerCertificate = ReturnType<typeof describeCertificate> & { issuerCertificate?: PeerCertificate };

const hex = (number: bigint) => Buffer.from(toBytes(number)).toString("hex").toUpperCase();

export const fingerprint = ({ raw }: Certificate, algorithm: string): string =>
  String(hash(algorithm, raw)).toUpperCase().replace(/..\B/g, "$&:");

export function formatTime(time: Date): string {
  const [, day, month, year, clock] = time.toUTCString().split(" ");
  return `${month} ${day.replace(/^0/, " ")} ${clock} ${year} GMT`;
}

function grouped<T>(attributes: Attribute[], shape: (values: string[]) => T): Record<string, T> {
  const groups = Object.create(null);
  for (const [name, members] of Map.groupBy(attributes, ([name]) => name)) {
    groups[name] = shape(members.map(([, value]) => value));
  }
  return groups;
}

const describeName = (name: Attribute[]) => grouped(name, (values) => (values.length === 1 ? values[0] : values));

/** Nothing for a kind of key that node:crypto lacks. */
function keyOf({ publicKey }: Certificate): AsymmetricKey | undefined {
  try {
    return readStructure("spki", publicKey);
  } catch {
    return undefined;
  }
}

export function describeCertificate(certificate: Certificate) {
  const key = keyOf(certificate);
  const rsa = key?.kind === "rsa" ? key : undefined;
  const ec = key?.kind === "ec" ? key : undefined;
  const nistCurve = ec?.curve.jwkName.startsWith("P-") ? ec.curve.jwkName : undefined;
  return {
    subject: describeName(certificate.subject),
    issuer: describeName(certificate.issuer),
    subjectaltname: certificate.altNames?.map((name) => name.join(":")).join(", "),
    infoAccess: certificate.infoAccess && grouped(certificate.infoAccess, (values) => values),
    ca: certificate.isAuthority,
    modulus: rsa && hex(rsa.n),
    exponent: rsa && `0x${rsa.e.toString(16).toUpperCase()}`,
    pubkey: (rsa || ec) && Buffer.from(ec?.point ?? certificate.publicKey),
    bits: rsa ? bitLength(rsa.n) : ec && (nistCurve === "P-521" ? 521 : 8 * ec.curve.size),
    valid_from: formatTime(certificate.validFrom),
    valid_to: formatTime(certificate.validTo),
    fingerprint: fingerprint(certificate, "sha1"),
    fingerprint256: fingerprint(certificate, "sha256"),
    fingerprint512: fingerprint(certificate, "sha512"),
    ext_key_usage: certificate.extendedKeyUsage,
    serialNumber: hex(toNumber(certificate.serialNumber)),
    raw: Buffer.from(certificate.raw),
    asn1Curve: ec?.curve.name,
    nistCurve,
  };
}

/** Each links to its issuer, and one that issued itself, to itself. */
export function describeChain(chain: Certificate[]): PeerCertificate {
  const described: PeerCertificate[] = chain.map(describeCertificate);
  for (const [place, certificate] of chain.entries()) {
    const issuer = described[place + 1] ?? (certificate.namesAsIssuer(certificate) && described[place]);
    if (issuer) described[place].issuerCertificate = issuer;
  }
  return described[0];
}

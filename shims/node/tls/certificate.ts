// Reads an X.509 certificate (RFC 5280). Nothing here says that it can be trusted.
import { Buffer } from "../buffer/index.ts";
import { Malformed, Reader, Tag } from "../crypto/keys/der.ts";

export type Attribute = [name: string, value: string];

const ATTRIBUTES: Record<string, string | undefined> = {
  "2.5.4.3": "CN",
  "2.5.4.4": "SN",
  "2.5.4.5": "serialNumber",
  "2.5.4.6": "C",
  "2.5.4.7": "L",
  "2.5.4.8": "ST",
  "2.5.4.9": "street",
  "2.5.4.10": "O",
  "2.5.4.11": "OU",
  "2.5.4.12": "title",
  "2.5.4.15": "businessCategory",
  "2.5.4.17": "postalCode",
  "2.5.4.42": "GN",
  "2.5.4.97": "organizationIdentifier",
  "0.9.2342.19200300.100.1.1": "UID",
  "0.9.2342.19200300.100.1.25": "DC",
  "1.2.840.113549.1.9.1": "emailAddress",
  "1.3.6.1.4.1.311.60.2.1.1": "jurisdictionL",
  "1.3.6.1.4.1.311.60.2.1.2": "jurisdictionST",
  "1.3.6.1.4.1.311.60.2.1.3": "jurisdictionC",
};
const ACCESS_METHODS: Record<string, string | undefined> = {
  "1.3.6.1.5.5.7.48.1": "OCSP",
  "1.3.6.1.5.5.7.48.2": "CA Issuers",
};
const Extension = {
  altNames: "2.5.29.17",
  basicConstraints: "2.5.29.19",
  nameConstraints: "2.5.29.30",
  extendedKeyUsage: "2.5.29.37",
  infoAccess: "1.3.6.1.5.5.7.1.1",
};
const [BOOLEAN, UTF8_STRING, UTC_TIME, BMP_STRING, SET] = [0x01, 0x0c, 0x17, 0x1e, 0x31];
const UNIQUE_IDS = [0x81, 0x82];
const TEXTUAL_NAMES: Record<number, string | undefined> = { 129: "email", 130: "DNS", 134: "URI" };
const IP_ADDRESS = 0x87;

const bufferOf = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

function readAny(reader: Reader): [tag: number, content: Buffer] {
  const tag = reader.nextTag;
  if (tag === undefined) throw new Malformed();
  return [tag, bufferOf(reader.content(tag))];
}

function readAll<T>(reader: Reader, read: (reader: Reader) => T): T[] {
  const members: T[] = [];
  while (reader.nextTag !== undefined) members.push(read(reader));
  return members;
}

function readAttribute(set: Reader): Attribute {
  const pair = set.sequence();
  const oid = pair.oid();
  const [tag, content] = readAny(pair);
  const isWide = tag === BMP_STRING && content.length % 2 === 0;
  const text = isWide ? Buffer.from(content).swap16().toString("utf16le") : undefined;
  return [ATTRIBUTES[oid] ?? oid, text ?? content.toString(tag === UTF8_STRING ? "utf8" : "latin1")];
}

const readName = (name: Reader) => readAll(name, () => readAll(new Reader(name.content(SET)), readAttribute)).flat();

function readTime(validity: Reader): Date {
  const [tag, content] = readAny(validity);
  const text = content.toString("latin1");
  const century = tag === UTC_TIME ? (text < "5" ? "20" : "19") : "";
  const time = new Date((century + text).replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)Z$/, "$1-$2-$3T$4:$5:$6Z"));
  if (Number.isNaN(time.getTime())) throw new Malformed();
  return time;
}

function formatAddress(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join(".");
  if (bytes.length !== 16) return "<invalid>";
  const groups = Array.from({ length: 8 }, (_, index) => bytes.readUInt16BE(2 * index).toString(16));
  return groups.join(":").toUpperCase();
}

/** A name that could pass for several in a list is quoted, and has no comma left. */
function readGeneralName(reader: Reader): Attribute {
  const [tag, content] = readAny(reader);
  if (tag === IP_ADDRESS) return ["IP Address", formatAddress(content)];
  const kind = TEXTUAL_NAMES[tag];
  if (!kind) return ["othername", "<unsupported>"];
  const text = content.toString("latin1");
  return [kind, /[^ -~]|["',\\]/.test(text) ? JSON.stringify(text).replaceAll(",", "\\u002c") : text];
}

function readAccess(list: Reader): Attribute {
  const entry = list.sequence();
  const method = entry.oid();
  const [kind, place] = readGeneralName(entry);
  return [`${ACCESS_METHODS[method] ?? method} - ${kind}`, place];
}

function readExtension(list: Reader): [oid: string, value: Uint8Array] {
  const extension = list.sequence();
  const oid = extension.oid();
  if (extension.isAt(BOOLEAN)) extension.content(BOOLEAN);
  return [oid, extension.octets()];
}

/** The constructor throws `Malformed`. */
export class Certificate {
  readonly raw: Buffer;
  /** The part that the issuer signed. */
  readonly signed: Uint8Array;
  readonly signatureAlgorithm: string;
  readonly signature: Uint8Array;
  readonly isVersion1: boolean;
  readonly serialNumber: Uint8Array;
  readonly issuer: Attribute[];
  readonly subject: Attribute[];
  readonly validFrom: Date;
  readonly validTo: Date;
  /** A whole SubjectPublicKeyInfo. */
  readonly publicKey: Uint8Array;
  readonly altNames?: Attribute[];
  readonly infoAccess?: Attribute[];
  readonly extendedKeyUsage?: string[];
  readonly isAuthority: boolean;
  readonly constrainsNames: boolean;

  constructor(bytes: Uint8Array) {
    this.raw = bufferOf(bytes);
    const whole = new Reader(bytes).sequence();
    this.signed = whole.element(Tag.sequence);
    this.signatureAlgorithm = whole.sequence().oid();
    this.signature = whole.bits();

    const fields = new Reader(this.signed).sequence();
    this.isVersion1 = !fields.explicit(0)?.integer();
    this.serialNumber = fields.content(Tag.integer);
    fields.sequence();
    this.issuer = readName(fields.sequence());
    const validity = fields.sequence();
    this.validFrom = readTime(validity);
    this.validTo = readTime(validity);
    this.subject = readName(fields.sequence());
    this.publicKey = fields.element(Tag.sequence);
    for (const tag of UNIQUE_IDS) if (fields.isAt(tag)) fields.content(tag);

    const listed = fields.explicit(3)?.sequence();
    const extensions = new Map(listed && readAll(listed, readExtension));
    const list = <T>(oid: string, read: (reader: Reader) => T) => {
      const value = extensions.get(oid);
      return value && readAll(new Reader(value).sequence(), read);
    };
    this.altNames = list(Extension.altNames, readGeneralName);
    this.infoAccess = list(Extension.infoAccess, readAccess);
    this.extendedKeyUsage = list(Extension.extendedKeyUsage, (usages) => usages.oid());
    const constraints = list(Extension.basicConstraints, readAny) ?? [];
    this.isAuthority = constraints.some(([tag, [value]]) => tag === BOOLEAN && value > 0);
    this.constrainsNames = extensions.has(Extension.nameConstraints);
  }

  /** By the names alone. */
  namesAsIssuer(other: Certificate): boolean {
    return JSON.stringify(this.issuer) === JSON.stringify(other.subject);
  }
}

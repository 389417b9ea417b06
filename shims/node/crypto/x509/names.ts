// The names in a certificate, and the text that Node makes of them.

import { decode } from "../../buffer/encodings.ts";
import * as der from "../keys/der.ts";

/** Each part holds one attribute, or rarely several. */
export type DistinguishedName = [type: string, value: string][][];
export type GeneralName = [type: string, value: string];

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
  "2.5.4.13": "description",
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

function textOf({ tag, content }: der.Element): string {
  if (tag === der.Tag.utf16) return new TextDecoder("utf-16be").decode(content);
  return decode(content, tag === der.Tag.utf8 ? "utf8" : "latin1");
}

export function readName(parts: der.Reader): DistinguishedName {
  return parts.all(() => {
    const attributes = new der.Reader(parts.content(der.Tag.set));
    return attributes.all(() => {
      const attribute = attributes.sequence();
      const oid = attribute.oid();
      return [ATTRIBUTES[oid] ?? oid, textOf(attribute.next())];
    });
  });
}

const hexOf = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, "0");

/** RFC 2253, so that no value can pass for a further attribute. */
const escaped = (value: string) =>
  value
    .replace(/[,+"\\<>;]|^[ #]| $/g, "\\$&")
    .replace(/[^ -~\x80-\uffff]/g, (control) => `\\${hexOf(control, 2).toUpperCase()}`);

export function nameText(name: DistinguishedName, separator = "\n"): string {
  return name.map((part) => part.map(([type, value]) => `${type}=${escaped(value)}`).join(" + ")).join(separator);
}

export function addressText(bytes: Uint8Array): string {
  if (bytes.length === 4) return bytes.join(".");
  if (bytes.length !== 16) return `<invalid length=${bytes.length}>`;
  return decode(bytes, "hex")
    .toUpperCase()
    .replace(/0{0,3}(.{1,4}?)(?=(.{4})*$)/g, ":$1")
    .slice(1);
}

export function readGeneralName(holder: der.Reader): GeneralName {
  const { tag, content, whole } = holder.next();
  const text = decode(content, "latin1");
  switch (tag & 0x1f) {
    case 1:
      return ["email", text];
    case 2:
      return ["DNS", text];
    case 4:
      return ["DirName", nameText(readName(new der.Reader(content).sequence()).reverse(), ",")];
    case 6:
      return ["URI", text];
    case 7:
      return ["IP Address", addressText(content)];
    case 8:
      return ["Registered ID", new der.Reader(Uint8Array.from(whole).fill(der.Tag.oid, 0, 1)).oid()];
    default:
      return ["othername", "<unsupported>"];
  }
}

/** A value that could pass for a further name is written as a JSON string. */
export function generalNameText([type, value]: GeneralName): string {
  if (!/[^ -~]|["\\,']/.test(value)) return `${type}:${value}`;
  return `${type}:"${value.replace(/["\\]/g, "\\$&").replace(/[^ -~]|,/g, (odd) => `\\u${hexOf(odd, 4)}`)}"`;
}

// The text that Node makes of the names in a certificate.

import { decode } from "../../buffer/encodings.ts";

/** Each part holds one attribute, or rarely several. */
export type DistinguishedName = [type: string, value: string][][];
export type GeneralName = [type: string, value: string | { parts: DistinguishedName } | { bytes: number[] }];

const hexOf = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, "0");

/** RFC 2253, so that no value can pass for a further attribute. */
const escaped = (value: string) =>
  value
    .replace(/[,+"\\<>;]|^[ #]| $/g, "\\$&")
    .replace(/[^ -~\x80-\uffff]/g, (control) => `\\${hexOf(control, 2).toUpperCase()}`);

export function nameText(name: DistinguishedName, separator = "\n"): string {
  return name.map((part) => part.map(([type, value]) => `${type}=${escaped(value)}`).join(" + ")).join(separator);
}

function addressText(bytes: Uint8Array): string {
  if (bytes.length === 4) return bytes.join(".");
  if (bytes.length !== 16) return `<invalid length=${bytes.length}>`;
  return decode(bytes, "hex")
    .toUpperCase()
    .replace(/0{0,3}(.{1,4}?)(?=(.{4})*$)/g, ":$1")
    .slice(1);
}

export function valueText(value: GeneralName[1]): string {
  if (typeof value === "string") return value;
  return "parts" in value ? nameText(value.parts.toReversed(), ",") : addressText(Uint8Array.from(value.bytes));
}

/** A value that could pass for a further name is written as a JSON string. */
export function generalNameText([type, given]: GeneralName): string {
  const value = valueText(given);
  if (!/[^ -~]|["\\,']/.test(value)) return `${type}:${value}`;
  return `${type}:"${value.replace(/["\\]/g, "\\$&").replace(/[^ -~]|,/g, (odd) => `\\u${hexOf(odd, 4)}`)}"`;
}

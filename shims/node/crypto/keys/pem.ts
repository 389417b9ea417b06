// PEM (RFC 7468), with the headers that OpenSSL's older encryption adds.

import { encode } from "../../buffer/bytes.ts";
import { decode } from "../../buffer/encodings.ts";

export interface PemBlock {
  label: string;
  bytes: Uint8Array;
  dekInfo?: string;
}

const BLOCK = /-----BEGIN ([A-Z0-9 ]+)-----\s*\n(.*?)-----END \1-----/gs;

export function readPem(source: Uint8Array): PemBlock[] {
  return Array.from(decode(source, "latin1").matchAll(BLOCK), ([, label, body]) => ({
    label,
    bytes: encode(body.replace(/^.*:.*$/gm, "").replace(/\s/g, ""), "base64"),
    dekInfo: /^DEK-Info: *(\S+)/m.exec(body)?.[1],
  }));
}

export function writePem({ label, bytes, dekInfo }: PemBlock): string {
  const headers = dekInfo ? `Proc-Type: 4,ENCRYPTED\nDEK-Info: ${dekInfo}\n\n` : "";
  const lines = decode(bytes, "base64").replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN ${label}-----\n${headers}${lines}-----END ${label}-----\n`;
}

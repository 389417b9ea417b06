// multipart/form-data, both ways.
import { Buffer } from "../../node/buffer/index.ts";
import { Blob, File } from "../standard.ts";
import { FormData, type FormValue } from "./form-data.ts";
import { HeaderList } from "./header-list.ts";

const withCrlf = (text: string) => text.replace(/\r\n|\r|\n/g, "\r\n");
const escapeName = (name: string) => name.replace(/["\r\n]/g, encodeURIComponent);
const unescapeName = (name: string) => name.replace(/%(22|0d|0a)/gi, decodeURIComponent);

/** The blob refers to the files' bytes, and does not copy them. */
export function encodeMultipart(form: Iterable<[string, FormValue]>): { blob: Blob; type: string } {
  const boundary = `----formdata-${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}`;
  const parts: (string | Blob)[] = [];
  for (const [name, value] of form) {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name="${escapeName(withCrlf(name))}"`;
    if (typeof value === "string") {
      parts.push(`${head}\r\n\r\n${withCrlf(value)}\r\n`);
    } else {
      const type = value.type || "application/octet-stream";
      parts.push(`${head}; filename="${escapeName(value.name)}"\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n");
    }
  }
  parts.push(`--${boundary}--\r\n`);
  return { blob: new Blob(parts), type: `multipart/form-data; boundary=${boundary}` };
}

export function parseMultipart(bytes: Uint8Array<ArrayBuffer>, boundary: string | undefined): FormData {
  if (!boundary) throw new TypeError("missing boundary in content-type header");
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const form = new FormData();
  const first = body.indexOf(`--${boundary}`, 0, "latin1");
  if (first < 0) throw new TypeError("no boundary found in multipart body");
  const delimiter = Buffer.from(`\r\n--${boundary}`, "latin1");
  let position = first + delimiter.length - 2;
  for (;;) {
    const following = body.toString("latin1", position, position + 2);
    if (following === "--") return form;
    if (following !== "\r\n") throw new TypeError("expected CRLF after a boundary");
    const end = body.indexOf(delimiter, position);
    if (end < 0) throw new TypeError("expected boundary after body");
    form.append(...parsePart(body.subarray(position + 2, end)));
    position = end + delimiter.length;
  }
}

function parsePart(part: Buffer<ArrayBuffer>): [string, FormValue] {
  const headEnd = part.indexOf("\r\n\r\n");
  if (headEnd < 0) throw new TypeError("expected an empty line after a part's headers");
  const headers = new HeaderList();
  for (const line of part.toString("utf8", 0, headEnd).split("\r\n")) {
    const colon = line.indexOf(":");
    if (colon < 1) throw new TypeError("expected a colon in a part's header");
    headers.set(line.slice(0, colon).trim(), line.slice(colon + 1).trim());
  }
  const { name, filename } = parseDisposition(headers.get("content-disposition") ?? "");
  let content = part.subarray(headEnd + 4);
  if (headers.get("content-transfer-encoding")?.toLowerCase() === "base64") {
    content = Buffer.from(content.toString("latin1"), "base64");
  }
  if (filename === undefined) return [name, content.toString()];
  return [name, new File([content], filename, { type: headers.get("content-type") ?? "text/plain" })];
}

function parseDisposition(header: string): { name: string; filename?: string } {
  const parameters = new Map<string, string>();
  for (const [, key, quoted, bare] of header.matchAll(/;\s*([^\s=;]+)\s*=\s*(?:"([^"]*)"|([^\s;]*))/g)) {
    parameters.set(key.toLowerCase(), quoted === undefined ? bare : unescapeName(quoted));
  }
  const name = parameters.get("name");
  if (!/^form-data\s*;/i.test(header) || name === undefined) {
    throw new TypeError("expected a content-disposition of form-data with a name");
  }
  const extended = parameters.get("filename*")?.match(/^utf-8'[^']*'(.*)$/i);
  return { name, filename: extended ? decodeURIComponent(extended[1]) : parameters.get("filename") };
}

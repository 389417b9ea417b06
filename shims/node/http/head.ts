// Writes the head of an outgoing message, and settles from its fields how the body is framed.
import type { OutgoingHttpHeader, OutgoingHttpHeaders } from "node:http";
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import type { OutgoingMessage } from "./outgoing.ts";
import { validateHeaderName, validateHeaderValue } from "./validation.ts";

export type Field = [name: string, value: OutgoingHttpHeader];
/** An object, a list of pairs, or names and values in turn. */
export type Fields = OutgoingHttpHeaders | readonly unknown[];

export const namesChunked = (value: unknown) => /(?:^|\W)chunked(?:$|\W)/i.test(value as string);

export function toPairs(fields: Fields | null | undefined): Field[] {
  if (!Array.isArray(fields)) return Object.entries(fields ?? {}) as Field[];
  if (Array.isArray(fields[0])) return fields;
  if (fields.length % 2 !== 0) throw invalidArgValue("headers", fields);
  return Array.from({ length: fields.length / 2 }, (_, index) => [fields[2 * index], fields[2 * index + 1]]);
}

/** The values of a field, one for each line that it takes. */
export function valuesOf([name, value]: Field, unique: ReadonlySet<string> | undefined): (string | number)[] {
  if (!Array.isArray(value)) return [value];
  const key = name.toLowerCase();
  return unique?.has(key) || (key === "cookie" && value.length > 1) ? [value.join("; ")] : value;
}

function obey(message: OutgoingMessage, name: string, value: string | number): void {
  switch (name) {
    case "connection":
      message._removedConnection = false;
      if (/(?:^|\W)close(?:$|\W)/i.test(value as string)) message._last = true;
      else message.shouldKeepAlive = true;
      break;
    case "transfer-encoding":
      message._removedTE = false;
      message.chunkedEncoding ||= namesChunked(value);
      break;
    case "content-length":
      message._removedContLen = false;
      message._contentLength = Number(value);
      break;
    case "keep-alive":
      message._defaultKeepAlive = false;
  }
}

function connectionLines(message: OutgoingMessage, hasLength: boolean): string {
  if (message._removedConnection) {
    message._last = !message.shouldKeepAlive;
    return "";
  }
  if (!message.shouldKeepAlive || !(hasLength || message.useChunkedEncodingByDefault || message.agent)) {
    message._last = true;
    return "Connection: close\r\n";
  }
  if (message.maxRequestsOnConnectionReached) return "Connection: close\r\n";
  if (!message._keepAliveTimeout || !message._defaultKeepAlive) return "Connection: keep-alive\r\n";
  const max = Number(message._maxRequestsPerSocket) > 0 ? `, max=${message._maxRequestsPerSocket}` : "";
  return `Connection: keep-alive\r\nKeep-Alive: timeout=${Math.floor(message._keepAliveTimeout / 1000)}${max}\r\n`;
}

function framingLine(message: OutgoingMessage, hasTrailer: boolean): string {
  if (!message._hasBody) {
    message.chunkedEncoding = false;
    return "";
  }
  if (message.useChunkedEncodingByDefault) {
    if (!hasTrailer && !message._removedContLen && typeof message._contentLength === "number") {
      return `Content-Length: ${message._contentLength}\r\n`;
    }
    if (!message._removedTE) {
      message.chunkedEncoding = true;
      return "Transfer-Encoding: chunked\r\n";
    }
  }
  // Only the end of the connection can mark the end of this body.
  message._last = true;
  return "";
}

/** `fields` have been validated. */
export function renderHead(message: OutgoingMessage, firstLine: string, fields: Field[]): string {
  const given = new Set<string>();
  let head = firstLine;
  for (const field of fields) {
    const name = field[0].toLowerCase();
    for (const value of valuesOf(field, message._uniqueHeaders)) {
      head += `${field[0]}: ${value}\r\n`;
      given.add(name);
      obey(message, name, value);
    }
  }
  if (message.sendDate && !given.has("date")) head += `Date: ${new Date().toUTCString()}\r\n`;
  if (message.chunkedEncoding && (message.statusCode === 204 || message.statusCode === 304)) {
    // Peers disagree on whether a last chunk follows, so the connection cannot be used again.
    message.chunkedEncoding = message.shouldKeepAlive = false;
  }
  const hasLength = given.has("content-length");
  if (!given.has("connection")) head += connectionLines(message, hasLength);
  if (!hasLength && !given.has("transfer-encoding")) head += framingLine(message, given.has("trailer"));
  if (given.has("trailer") && !message.chunkedEncoding) {
    throw nodeError(Error, "ERR_HTTP_TRAILER_INVALID", "Trailers are invalid with this transfer encoding");
  }
  return `${head}\r\n`;
}

export function validated(message: OutgoingMessage, fields: Fields | null | undefined): Field[] {
  const pairs = toPairs(fields);
  for (const [name, value] of pairs) {
    validateHeaderName(name);
    for (const item of [value].flat()) validateHeaderValue(name, item, message._validation());
  }
  return pairs;
}

export function uniqueHeaderSet(names: unknown): ReadonlySet<string> | undefined {
  return Array.isArray(names) ? new Set(names.map((name) => name.toLowerCase())) : undefined;
}

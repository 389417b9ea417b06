// The kinds of line in HTTP/1. Each function reads one to its end, or throws.
import { METHODS } from "../constants.ts";
import type { Line } from "./line.ts";

export interface Version {
  major: number;
  minor: number;
}
export interface StartLine extends Version {
  method?: string;
  url?: string;
  statusCode?: number;
  statusMessage?: string;
}

const TOKEN = /[!#$%&'*+.^_`|~\w-]*/y;
const SPACES = / */y;
const BLANKS = /[ \t]*/y;
const VISIBLE = /[!-~]*/y;
const LETTERS = /[a-z]*/iy;
const AUTHORITY = /(?:[\w.!~*'()%;:&=+$,[\]-]|@(?!@))*/y;
const HEX_DIGITS = /[\da-f]*/iy;
const QUOTED = /(?:[\t !#-[\]-~\x80-\xff]|\\[\t -~\x80-\xff]|\\$)*/y;
const ANYTHING = /[^\r\n]*/y;
const FIELD_VALUES = { strict: /[\t -~\x80-\xff]*/y, relaxed: /[^\0\r\n]*/y, insecure: ANYTHING };
const VERSIONS = [9, 10, 11, 20];
// `PRI` opens an HTTP/2 connection.
const KNOWN_METHODS = [...METHODS, "PRI"];

function sharedLength(text: string, word: string): number {
  let length = 0;
  while (length < word.length && text[length] === word[length]) length++;
  return length;
}

function method(line: Line): string {
  const name = KNOWN_METHODS.find((known) => line.text.startsWith(known));
  if (!name) {
    line.index = Math.max(...KNOWN_METHODS.map((known) => sharedLength(line.text, known)));
    line.peek();
    line.reject("INVALID_METHOD", "Invalid method encountered");
  }
  line.index = name.length;
  line.expect(" ", "INVALID_METHOD", "Expected space after method");
  return name;
}

function authority(line: Line): void {
  line.run(AUTHORITY);
  if (!"/? ".includes(line.peek()) && !line.atEnd()) line.reject("INVALID_URL", "Unexpected char in url server");
}

function target(line: Line, isAuthority: boolean): string {
  const start = line.index;
  if (isAuthority) {
    authority(line);
  } else if (line.peek() !== "/" && line.peek() !== "*") {
    if (!line.run(LETTERS)) line.reject("INVALID_URL", "Unexpected start char in url");
    line.expect("://", "INVALID_URL", "Invalid characters in url");
    authority(line);
  }
  line.run(VISIBLE);
  if (line.peek() !== " " && !line.atEnd()) line.reject("INVALID_URL", "Invalid char in url path");
  return line.text.slice(start, line.index);
}

function version(line: Line): Version {
  line.expect("HTTP/", "INVALID_CONSTANT", "Expected HTTP/, RTSP/ or ICE/");
  const major = line.digit("INVALID_VERSION", "Invalid major version");
  line.expect(".", "INVALID_VERSION", "Expected dot");
  const minor = line.digit("INVALID_VERSION", "Invalid minor version");
  if (!line.lenient && !VERSIONS.includes(major * 10 + minor)) line.reject("INVALID_VERSION", "Invalid HTTP version");
  return { major, minor };
}

export function requestLine(line: Line): StartLine {
  const name = method(line);
  line.run(SPACES);
  const url = target(line, name === "CONNECT");
  const { major, minor } = line.run(SPACES) ? version(line) : { major: 0, minor: 9 };
  if (name === "PRI") line.reject("PAUSED_H2_UPGRADE", "Pause on PRI/Upgrade");
  if (line.peek() !== "\r" && !(line.lenient && line.atEnd())) {
    line.reject("INVALID_VERSION", "Expected CRLF after version");
  }
  line.end("version");
  return { major, minor, method: name, url };
}

export function statusLine(line: Line): StartLine {
  const { major, minor } = version(line);
  line.expect(" ", "INVALID_VERSION", "Expected space after version");
  let statusCode = 0;
  for (let place = 0; place < 3; place++) {
    statusCode = statusCode * 10 + line.digit("INVALID_STATUS", "Invalid status code");
  }
  if (!line.atEnd()) line.expect(" ", "INVALID_STATUS", "Invalid response status");
  const statusMessage = line.run(ANYTHING);
  line.end(line.peek() === "\r" ? "CR" : "response line");
  return { major, minor, statusCode, statusMessage };
}

export function endOfFields(line: Line): void {
  if (!line.lenient && line.peek() === "\n") line.reject("INVALID_HEADER_TOKEN", "Invalid header field char");
  line.end("headers");
}

export function fieldName(line: Line): string {
  const name = line.run(TOKEN);
  if (!name || !line.accept(":")) line.reject("INVALID_HEADER_TOKEN", "Invalid header token");
  return name;
}

export function fieldValue(line: Line, validation: keyof typeof FIELD_VALUES): string {
  line.run(BLANKS);
  const value = line.run(FIELD_VALUES[validation]);
  if (!line.atEnd()) line.reject("INVALID_HEADER_TOKEN", "Invalid header value char");
  line.end("header value", "LF_EXPECTED");
  return trimBlanks(value);
}

/** Not `trim`, which would also take a no-break space. */
export function trimBlanks(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && (text[start] === " " || text[start] === "\t")) start++;
  while (end > start && (text[end - 1] === " " || text[end - 1] === "\t")) end--;
  return text.slice(start, end);
}

function chunkExtension(line: Line): void {
  if (!line.run(TOKEN)) line.reject("STRICT", "Invalid character in chunk extensions");
  if (line.accept("=")) {
    if (line.accept('"')) {
      line.run(QUOTED);
      line.expect('"', "STRICT", "Invalid character in chunk extensions quoted value");
    } else {
      line.run(TOKEN);
    }
  }
  if (line.peek() !== ";" && !line.atEnd()) line.reject("STRICT", "Invalid character in chunk extensions value");
}

export function chunkSize(line: Line): number {
  const size = Number.parseInt(line.run(HEX_DIGITS), 16);
  if (size > Number.MAX_SAFE_INTEGER) line.reject("INVALID_CHUNK_SIZE", "Chunk size overflow");
  if (line.lenient) line.run(BLANKS);
  if (Number.isNaN(size) || (line.peek() !== ";" && !line.atEnd())) {
    line.reject("INVALID_CHUNK_SIZE", "Invalid character in chunk size");
  }
  while (line.accept(";")) chunkExtension(line);
  line.end("chunk size");
  return size;
}

export function endOfChunk(line: Line): void {
  if (!line.atEnd()) line.reject("STRICT", "Expected LF after chunk data");
  line.end("chunk data");
}

// node:buffer

import { blobFromObjectUrl } from "ext:deno_web/09_file.js";
import { bindOps } from "../../internal/core.ts";
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateNumber } from "../../internal/validate.ts";
import { Blob, DOMException, File, URL } from "../../web/standard.ts";
import { isAnyArrayBuffer, isTypedArray } from "../util/types.ts";
import { Buffer } from "./buffer.ts";
import { encode, MAX_LENGTH, viewBytes } from "./bytes.ts";
import { display } from "./display.ts";
import { decode, MAX_STRING_LENGTH, normalizeEncoding } from "./encodings.ts";
import { validateBytes } from "./methods.ts";

const ops = bindOps<{
  op_bytes_are_utf8(bytes: Uint8Array): boolean;
  op_bytes_are_ascii(bytes: Uint8Array): boolean;
}>();

export { Buffer };

function inputBytes(input: unknown): Uint8Array {
  if (isTypedArray(input) || isAnyArrayBuffer(input)) return viewBytes(input);
  throw invalidArgType("input", ["ArrayBuffer", "Buffer", "TypedArray"], input);
}

const isUtf8 = (input: unknown) => ops.op_bytes_are_utf8(inputBytes(input));
const isAscii = (input: unknown) => ops.op_bytes_are_ascii(inputBytes(input));

const UNREPRESENTABLE = { ascii: /[^\0-\x7f]/gu, latin1: /[^\0-\xff]/gu, utf8: undefined, utf16le: undefined };

function transcodable(name: unknown): keyof typeof UNREPRESENTABLE {
  const encoding = normalizeEncoding(name);
  if (encoding !== undefined && encoding in UNREPRESENTABLE) return encoding as keyof typeof UNREPRESENTABLE;
  throw transcodeError("U_ILLEGAL_ARGUMENT_ERROR", 1);
}

function transcodeError(code: string, errno: number): Error {
  return Object.assign(new Error(`Unable to transcode Buffer [${code}]`), { code, errno });
}

function transcode(source: unknown, fromEncoding: unknown, toEncoding: unknown): Buffer {
  validateBytes(source, "source");
  if (source.length === 0) return Buffer.alloc(0);
  const [from, to] = [transcodable(fromEncoding), transcodable(toEncoding)];
  if (from === "utf8" && to === "utf16le" && !isUtf8(source)) throw transcodeError("U_INVALID_CHAR_FOUND", 10);
  const text = decode(source, from === "ascii" ? "latin1" : from);
  const unrepresentable = UNREPRESENTABLE[to];
  return encode(unrepresentable ? text.replace(unrepresentable, "?") : text, to);
}

function onlyArgument(args: unknown[]): string {
  if (args.length === 0) throw nodeError(TypeError, "ERR_MISSING_ARGS", 'The "input" argument must be specified');
  return `${args[0]}`;
}

const invalidCharacter = (message = "Invalid character") => new DOMException(message, "InvalidCharacterError");

export function btoa(...args: [input: string]): string {
  const text = onlyArgument(args);
  if (/[^\0-\xff]/.test(text)) throw invalidCharacter();
  return decode(encode(text, "latin1"), "base64");
}

export function atob(...args: [input: string]): string {
  let text = onlyArgument(args).replace(/[\t\n\f\r ]+/g, "");
  if (text.length % 4 === 0 && text.endsWith("=")) text = text.slice(0, text.endsWith("==") ? -2 : -1);
  if (/[^A-Za-z0-9+/]/.test(text)) throw invalidCharacter();
  if (text.length % 4 === 1) throw invalidCharacter("The string to be decoded is not correctly encoded.");
  return decode(encode(text, "base64"), "latin1");
}

export default {
  Buffer,
  transcode,
  isUtf8,
  isAscii,
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  btoa,
  atob,
  constants: Object.freeze({ MAX_LENGTH, MAX_STRING_LENGTH }),
  get INSPECT_MAX_BYTES(): number {
    return display.maxBytes;
  },
  set INSPECT_MAX_BYTES(count: number) {
    validateNumber(count, "INSPECT_MAX_BYTES", 0);
    display.maxBytes = count;
  },
  Blob,
  resolveObjectURL: (url: unknown) => (URL.canParse(`${url}`) && blobFromObjectUrl(`${url}`)) || undefined,
  File,
};

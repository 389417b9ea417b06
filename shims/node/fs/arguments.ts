// Node's checks of the arguments that many operations share.
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateAbortSignal, validateInt32, validateUint32 } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { fileURLToPath, isURL } from "../url/file-url.ts";
import { isDate, isUint8Array } from "../util/types.ts";
import constants from "./constants.ts";
import type { Path, Subject } from "./ops.ts";

export const VIEW_TYPES = ["Buffer", "TypedArray", "DataView"];

export function toPath(value: unknown, name = "path"): Path {
  const path = typeof value !== "string" && isURL(value) ? fileURLToPath(value) : value;
  if (typeof path !== "string" && !isUint8Array(path)) throw invalidArgType(name, ["string", "Buffer", "URL"], path);
  if (typeof path === "string" ? path.includes("\0") : path.includes(0)) {
    throw invalidArgValue(name, path, "must be a string, Uint8Array, or URL without null bytes");
  }
  return path;
}

export function toDescriptor(fd: unknown): number {
  validateInt32(fd, "fd", 0);
  return fd;
}

export function toSubject(value: unknown): Subject {
  return typeof value === "number" && value === (value | 0) ? toDescriptor(value) : toPath(value);
}

const { O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_SYNC, O_TRUNC, O_WRONLY } = constants;
const REPLACE = O_CREAT | O_TRUNC;
const APPEND = O_CREAT | O_APPEND;
const FLAGS = new Map<unknown, number>();
for (const [spellings, bits] of Object.entries({
  r: 0,
  "rs sr": O_SYNC,
  w: REPLACE,
  "wx xw": REPLACE | O_EXCL,
  a: APPEND,
  "ax xa": APPEND | O_EXCL,
  "as sa": APPEND | O_SYNC,
})) {
  for (const spelling of spellings.split(" ")) {
    FLAGS.set(spelling, bits | (bits & O_CREAT ? O_WRONLY : O_RDONLY));
    FLAGS.set(`${spelling}+`, bits | O_RDWR);
  }
}

export function toFlags(flags: unknown, name = "flags"): number {
  if (flags === undefined || flags === null) return O_RDONLY;
  if (typeof flags === "number") {
    validateInt32(flags, name);
    return flags;
  }
  const bits = FLAGS.get(flags);
  if (bits === undefined) throw invalidArgValue("flags", flags);
  return bits;
}

export function toMode(value: unknown, fallback?: number, name = "mode"): number {
  let mode = value ?? fallback ?? value;
  if (typeof mode === "string") {
    if (!/^[0-7]+$/.test(mode)) {
      throw invalidArgValue(name, mode, "must be a 32-bit unsigned integer or an octal string");
    }
    mode = Number.parseInt(mode, 8);
  }
  validateUint32(mode, name);
  return mode;
}

/** The mode of `access` or `copyFile`: three bits. */
export function toThreeBits(mode: unknown): number {
  if (mode === undefined || mode === null) return 0;
  if (typeof mode !== "number")
    throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", "mode must be int32 or null/undefined");
  if (!Number.isFinite(mode)) throw nodeError(RangeError, "ERR_OUT_OF_RANGE", "mode is out of range");
  if (mode <= -1 || mode >= 8) throw nodeError(RangeError, "ERR_OUT_OF_RANGE", "mode is out of range: >= 0 && <= 7");
  return mode | 0;
}

export function toUnixTimestamp(time: unknown, name = "time"): number {
  if (typeof time === "string" && !Number.isNaN(Number(time))) return Number(time);
  if (typeof time === "number" && Number.isFinite(time)) return time < 0 ? Date.now() / 1000 : time;
  if (isDate(time)) return (time as Date).getTime() / 1000;
  throw invalidArgType(name, ["Date", "Time in seconds"], time);
}

export type Encoding = BufferEncoding | "buffer" | null | undefined;

export interface CommonOptions {
  encoding?: Encoding;
  signal?: AbortSignal;
}

const NO_OPTIONS = Object.freeze({});

/** Options that may be given as only an encoding. The fields of `Rest` are not checked here. */
export function toOptions<Rest = unknown>(value: unknown): CommonOptions & Partial<Rest> {
  if (value === undefined || value === null || typeof value === "function") return NO_OPTIONS;
  if (typeof value !== "string" && typeof value !== "object")
    throw invalidArgType("options", ["string", "Object"], value);
  const options = (typeof value === "string" ? { encoding: value } : value) as CommonOptions & Partial<Rest>;
  const { encoding, signal } = options;
  if (encoding && !isUtf8(encoding) && encoding !== "buffer" && !Buffer.isEncoding(encoding)) {
    throw invalidArgValue("encoding", encoding, "is invalid encoding");
  }
  validateAbortSignal(signal, "options.signal");
  return options;
}

export function isUtf8(encoding: unknown): boolean {
  return encoding === "utf8" || encoding === "utf-8";
}

/** Whether a name in this encoding must be fetched as bytes, and passed to `encodeName`. */
export function needsRawName(encoding: Encoding): encoding is BufferEncoding | "buffer" {
  return !!encoding && !isUtf8(encoding);
}

export function encodeName(raw: string, encoding: Encoding): string | Buffer {
  const bytes = Buffer.from(raw, "latin1");
  return encoding === "buffer" ? bytes : bytes.toString(encoding ?? "utf8");
}

export function bytesOf(view: ArrayBufferView, offset = 0, length = view.byteLength - offset): Uint8Array {
  if (offset === 0 && length === view.byteLength && view instanceof Uint8Array) return view;
  return new Uint8Array(view.buffer, view.byteOffset + offset, length);
}

// Whole files.
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { validateBoolean, validateObject, validateString } from "../../internal/validate.ts";
import { Blob } from "../../web/standard.ts";
import { MAX_STRING_LENGTH } from "../buffer/encodings.ts";
import { Buffer } from "../buffer/index.ts";
import {
  bytesOf,
  type Encoding,
  isUtf8,
  toFlags,
  toMode,
  toOptions,
  toPath,
  toSubject,
  VIEW_TYPES,
} from "./arguments.ts";
import constants from "./constants.ts";
import { closeFile, OWN_POSITION, openFile, readBytes, retryUntilRead, usingFile, writeAll } from "./descriptors.ts";
import { throwIfAborted } from "./errors.ts";
import { abortable, andThen, nextTurn, runSync, type Work } from "./forms.ts";
import { statOf } from "./metadata.ts";
import { check, failure, ops, Status, type Subject } from "./ops.ts";

const CHUNK_BYTES = 64 * 1024;

function readFailure(status: number, subject: Subject, asText: boolean, isSync: boolean): Error {
  if (status === Status.tooLong) {
    const message = `Cannot create a string longer than 0x${MAX_STRING_LENGTH.toString(16)} characters`;
    return nodeError(Error, "ERR_STRING_TOO_LONG", message);
  }
  if (status === Status.afterOpening - errno.EFBIG) {
    return nodeError(RangeError, "ERR_FS_FILE_TOO_LARGE", `File size (${statOf(subject).size}) is greater than 2 GiB`);
  }
  if (status < Status.afterOpening) return failure(status - Status.afterOpening, "read", isSync ? undefined : subject);
  if (typeof subject === "number") return failure(status, asText && isSync ? "read" : "fstat");
  return failure(status, "open", subject);
}

async function readStream(fd: number, signal: AbortSignal | undefined): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  const chunk = new Uint8Array(CHUNK_BYTES);
  for (;;) {
    throwIfAborted(signal);
    const count = await readBytes(fd, chunk, OWN_POSITION, false);
    if (count === 0) return Buffer.concat(chunks);
    chunks.push(chunk.slice(0, count));
    // A device may never end, and never make us wait either.
    await nextTurn();
  }
}

function readWhole(
  subject: Subject,
  flags: number,
  asText: boolean,
  isSync: boolean,
  signal?: AbortSignal,
): string | Buffer | Promise<string | Buffer> {
  const result = ops.op_fs_read_file(subject, flags, asText, isSync);
  if (typeof result === "string") return result;
  if (typeof result !== "number") return Buffer.from(result);
  if (result === Status.wouldWait) return retryUntilRead(() => readWhole(subject, flags, asText, false, signal));
  if (result < 0) throw readFailure(result, subject, asText, isSync);
  return usingFile(result, () => readStream(result, signal));
}

function decode(contents: string | Buffer, encoding: Encoding): string | Buffer {
  return encoding && typeof contents !== "string" ? contents.toString(encoding as BufferEncoding) : contents;
}

/** Moves the contents into the caller's `options.buffer`. */
function deliverInto(given: unknown, contents: Buffer): Buffer {
  const target: unknown = typeof given === "function" ? given(contents.length) : given;
  const name = typeof given === "function" ? "options.buffer()" : "options.buffer";
  if (!ArrayBuffer.isView(target)) throw invalidArgType(name, VIEW_TYPES, target);
  if (target.byteLength < contents.length) {
    const reason = `is smaller than the file size of ${contents.length} bytes`;
    throw invalidArgValue(`${name}.byteLength`, target.byteLength, reason);
  }
  bytesOf(target).set(contents);
  return Buffer.from(target.buffer, target.byteOffset, contents.length);
}

export function readFile(file: unknown, options?: unknown): Work<string | Buffer> {
  const { encoding, signal, flag, buffer } = toOptions<{ flag: unknown; buffer: unknown }>(options);
  if (buffer !== undefined && typeof buffer !== "function" && !ArrayBuffer.isView(buffer)) {
    throw invalidArgType("options.buffer", ["function", ...VIEW_TYPES], buffer);
  }
  const subject = toSubject(file);
  const flags = toFlags(flag, "options.flag");
  const asText = isUtf8(encoding) && !buffer;
  const finish = (contents: string | Buffer) =>
    decode(buffer ? deliverInto(buffer, contents as Buffer) : contents, encoding);
  return abortable(signal, (isSync) => andThen(readWhole(subject, flags, asText, isSync, signal), finish));
}

type Data = string | Uint8Array;

function writeWhole(subject: Subject, data: Data, flags: number, mode: number, isSync: boolean): void | Promise<void> {
  const result = ops.op_fs_write_file(subject, data, flags, mode, isSync);
  if (result === 0) return;
  if (result === Status.wouldWait) return retryUntilRead(() => writeWhole(subject, data, flags, mode, false));
  if (result < Status.afterOpening) throw failure(result - Status.afterOpening, "write");
  if (result < 0) throw failure(result, typeof subject === "number" ? "write" : "open", subject);
  return usingFile(result, () => writeAll(result, typeof data === "string" ? Buffer.from(data) : data, isSync));
}

function toWriteOptions(options: unknown, defaultFlag: string) {
  const { encoding, signal, flag, mode, flush } = toOptions<{ flag: unknown; mode: unknown; flush: unknown }>(options);
  const mustFlush = flush ?? false;
  validateBoolean(mustFlush, "options.flush");
  return {
    encoding: (encoding || "utf8") as BufferEncoding,
    signal,
    flags: toFlags(flag || defaultFlag),
    mode: toMode(mode, 0o666),
    flush: mustFlush,
  };
}

function toData(data: unknown, encoding: BufferEncoding): Data {
  if (ArrayBuffer.isView(data)) return bytesOf(data);
  if (typeof data !== "string") throw invalidArgType("data", ["string", ...VIEW_TYPES], data);
  return isUtf8(encoding) ? data : Buffer.from(data, encoding);
}

function writing(file: unknown, data: unknown, options: unknown, defaultFlag: string): Work<void> {
  const { encoding, signal, flags, mode, flush } = toWriteOptions(options, defaultFlag);
  const contents = toData(data, encoding);
  const subject = toSubject(file);
  return abortable(signal, (isSync) => {
    if (!flush) return writeWhole(subject, contents, flags, mode, isSync);
    const writeAndFlush = (fd: number) =>
      andThen(writeWhole(fd, contents, flags, mode, isSync), () => check(ops.op_fs_sync(fd, false), "fsync"));
    if (typeof subject === "number") return writeAndFlush(subject);
    return andThen(openFile(subject, flags, mode, isSync), (fd) => usingFile(fd, () => writeAndFlush(fd)));
  });
}

export const writeFile = (file: unknown, data: unknown, options?: unknown) => writing(file, data, options, "w");
export const appendFile = (file: unknown, data: unknown, options?: unknown) => writing(file, data, options, "a");

function isIterable(data: unknown): data is AsyncIterable<unknown> {
  if (typeof data !== "object" || data === null || ArrayBuffer.isView(data)) return false;
  return Symbol.asyncIterator in data || Symbol.iterator in data;
}

/** As `writeFile` and `appendFile`, but the promise forms also take the data as a stream or an iterable. */
export function writingChunks(file: unknown, data: unknown, options: unknown, defaultFlag: string): Work<void> {
  if (!isIterable(data)) return writing(file, data, options, defaultFlag);
  const { encoding, signal, flags, mode, flush } = toWriteOptions(options, defaultFlag);
  const subject = toSubject(file);
  return async () => {
    throwIfAborted(signal);
    const fd = typeof subject === "number" ? subject : await openFile(subject, flags, mode, false);
    try {
      for await (const chunk of data) {
        throwIfAborted(signal);
        await writeAll(fd, ArrayBuffer.isView(chunk) ? bytesOf(chunk) : Buffer.from(chunk as string, encoding), false);
        if (signal) await nextTurn();
      }
      throwIfAborted(signal);
      if (flush) check(ops.op_fs_sync(fd, false), "fsync");
    } finally {
      if (fd !== subject) closeFile(fd);
    }
  };
}

/** Unlike Node's, this blob holds the contents that the file had when it was opened. */
export function openAsBlobSync(path: unknown, options: unknown = {}): Blob {
  validateObject(options, "options");
  const type = (options as { type?: unknown }).type || "";
  validateString(type, "options.type");
  const file = toPath(path);
  statOf(file);
  const contents = runSync((isSync) => readWhole(file, constants.O_RDONLY, false, isSync));
  return new Blob([contents as Buffer<ArrayBuffer>], { type });
}

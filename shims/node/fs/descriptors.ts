// Opening and closing files, and moving bytes through descriptors.
import { invalidArgType, invalidArgValue, outOfRange } from "../../internal/errors.ts";
import { validateInteger, validateObject } from "../../internal/validate.ts";
import { watch } from "../../runtime/loop.ts";
import { writeOutput } from "../../runtime/output.ts";
import { Pipe } from "../../runtime/pipe.ts";
import { Buffer } from "../buffer/index.ts";
import { setTimeout } from "../timers/index.ts";
import { bytesOf, toDescriptor, toFlags, toMode, toPath, VIEW_TYPES } from "./arguments.ts";
import constants from "./constants.ts";
import { andFinally, andThen, type Transfer, type Work } from "./forms.ts";
import { check, counted, ops, type Path, type Position, Status } from "./ops.ts";

export const OWN_POSITION = -1;
const DEFAULT_READ_BYTES = 16 * 1024;
const READER_POLL_MS = 5;

/** Nothing announces that a FIFO has gained a reader, so opening it to write is tried until it has. */
export function retryUntilRead<T>(attempt: () => T | Promise<T>): Promise<T> {
  return new Promise<void>((resolve) => setTimeout(() => resolve(), READER_POLL_MS)).then(attempt);
}

function whenReady(fd: number, direction: "read" | "write"): Promise<void> {
  const pipe = Pipe.adopt(counted(ops.op_fs_waitable(fd), direction));
  return new Promise((resolve) => {
    watch(pipe, direction, () => {
      pipe.close();
      resolve();
    });
  });
}

export function openFile(path: Path, flags: number, mode: number, isSync: boolean): number | Promise<number> {
  const fd = ops.op_fs_open(path, flags, mode, isSync);
  if (fd === Status.wouldWait) return retryUntilRead(() => openFile(path, flags, mode, false));
  return counted(fd, "open", path);
}

export function closeFile(fd: number): void {
  check(ops.op_fs_close(fd), "close");
}

/** Closes the descriptor once `use` is done with it. */
export function usingFile<T>(fd: number, use: () => T | Promise<T>): T | Promise<T> {
  return andFinally(use, () => closeFile(fd));
}

export function readBytes(fd: number, into: Uint8Array, position: Position, isSync: boolean): number | Promise<number> {
  const count = ops.op_fs_read(fd, into, position, isSync);
  if (count === Status.wouldWait) return whenReady(fd, "read").then(() => readBytes(fd, into, position, false));
  return counted(count, "read");
}

/** As in Node, a write to a pipe is done only once the pipe has taken all of it. */
export function writeBytes(
  fd: number,
  bytes: Uint8Array,
  position: Position,
  isSync: boolean,
): number | Promise<number> {
  const count = ops.op_fs_write(fd, bytes, position, isSync);
  if (count === Status.isStdout || count === Status.isStderr) {
    writeOutput(count === Status.isStdout ? "log" : "error", bytes);
    return bytes.length;
  }
  if (count === Status.wouldWait) return writeWhenReady(fd, bytes, 0);
  const isPartial = counted(count, "write") > 0 && count < bytes.length;
  return isPartial && !isSync && position < 0 ? writeWhenReady(fd, bytes, count) : count;
}

async function writeWhenReady(fd: number, bytes: Uint8Array, alreadyWritten: number): Promise<number> {
  let written = alreadyWritten;
  while (written < bytes.length) {
    const count = ops.op_fs_write(fd, bytes.subarray(written), OWN_POSITION, false);
    if (count === Status.wouldWait) await whenReady(fd, "write");
    else if (count <= 0 && written > 0) break;
    else written += counted(count, "write");
  }
  return written;
}

export function writeAll(fd: number, bytes: Uint8Array, isSync: boolean): void | Promise<void> {
  return andThen(writeBytes(fd, bytes, OWN_POSITION, isSync), (count) =>
    count < bytes.length ? writeAll(fd, bytes.subarray(count), isSync) : undefined,
  );
}

export function open(path: unknown, flags?: unknown, mode?: unknown): Work<number> {
  const [file, bits, permissions] = [toPath(path), toFlags(flags), toMode(mode, 0o666)];
  return (isSync) => openFile(file, bits, permissions, isSync);
}

export function close(fd: unknown): Work<void> {
  const file = toDescriptor(fd);
  return () => closeFile(file);
}

export function fsync(fd: unknown): Work<void> {
  const file = toDescriptor(fd);
  return () => check(ops.op_fs_sync(file, false), "fsync");
}

export function fdatasync(fd: unknown): Work<void> {
  const file = toDescriptor(fd);
  return () => check(ops.op_fs_sync(file, true), "fdatasync");
}

function truncation(length: unknown = 0): (fd: number) => void {
  validateInteger(length, "len");
  return (fd) => check(ops.op_fs_truncate(fd, Math.max(0, length)), "ftruncate");
}

export function ftruncate(fd: unknown, length?: unknown): Work<void> {
  const cut = truncation(length);
  const file = toDescriptor(fd);
  return () => cut(file);
}

export function truncate(path: unknown, length?: unknown): Work<void> {
  const [file, cut] = [toPath(path), truncation(length)];
  return (isSync) => andThen(openFile(file, constants.O_RDWR, 0, isSync), (fd) => usingFile(fd, () => cut(fd)));
}

export interface Slice {
  buffer?: unknown;
  offset?: unknown;
  length?: unknown;
  position?: unknown;
}

function readPosition(position: unknown, length: number): Position {
  if (position === undefined || position === null) return OWN_POSITION;
  if (typeof position === "number") {
    validateInteger(position, "position", -1);
    return position;
  }
  if (typeof position !== "bigint") throw invalidArgType("position", ["bigint", "integer"], position);
  const last = 2n ** 63n - 1n - BigInt(length);
  if (position < -1n || position > last) throw outOfRange("position", `>= -1 && <= ${last}`, position);
  return position;
}

/** Node takes anything but a whole number to mean the file's own position. */
function writePosition(position: unknown): Position {
  return typeof position === "bigint" || Number.isSafeInteger(position) ? (position as Position) : OWN_POSITION;
}

/** `(fd, buffer, offset, length, position)`, `(fd, buffer, options)` or `(fd, options)`. */
export function read(fd: unknown, ...args: unknown[]): Transfer {
  const file = toDescriptor(fd);
  let [buffer, offset, length, position] = args;
  const isObject = typeof buffer === "object" && !ArrayBuffer.isView(buffer);
  if (args.length <= 1 && (buffer === undefined || isObject)) {
    if (buffer) validateObject(buffer, "options");
    ({ buffer = Buffer.alloc(DEFAULT_READ_BYTES), offset, length, position } = (buffer ?? {}) as Slice);
  } else if (args.length <= 2 || (typeof offset === "object" && offset !== null)) {
    if (ArrayBuffer.isView(buffer) && offset !== undefined && offset !== null) validateObject(offset, "options");
    ({ offset, length, position } = (offset ?? {}) as Slice);
  } else {
    length ??= 0;
  }
  if (!ArrayBuffer.isView(buffer)) throw invalidArgType("buffer", VIEW_TYPES, buffer);
  offset ??= 0;
  validateInteger(offset, "offset", 0);
  const room = buffer.byteLength - offset;
  const wanted = ((length === undefined ? room : length) as number) | 0;
  const from = readPosition(position, wanted);
  if (wanted === 0) return { buffer, work: () => 0 };
  if (buffer.byteLength === 0) throw invalidArgValue("buffer", buffer, "is empty and cannot be written");
  if (wanted < 0) throw outOfRange("length", ">= 0", wanted);
  if (wanted > room) throw outOfRange("length", `<= ${room}`, wanted);
  const into = bytesOf(buffer, offset, wanted);
  return { buffer, work: (isSync) => readBytes(file, into, from, isSync) };
}

function sliceToWrite(buffer: ArrayBufferView, offset: unknown, length: unknown): Uint8Array {
  const start = offset ?? 0;
  validateInteger(start, "offset", 0);
  if (start > buffer.byteLength) throw outOfRange("offset", `<= ${buffer.byteLength}`, start);
  const room = buffer.byteLength - start;
  const count = typeof length === "number" ? length : room;
  if (count > room) throw outOfRange("length", `<= ${room}`, count);
  if (count < 0) throw outOfRange("length", ">= 0", count);
  validateInteger(count, "length", 0, 2 ** 31 - 1);
  return bytesOf(buffer, start, count);
}

/** `(fd, buffer, offset, length, position)`, `(fd, buffer, options)` or `(fd, text, position, encoding)`. */
export function write(fd: unknown, buffer: unknown, ...args: unknown[]): Transfer {
  const file = toDescriptor(fd);
  let bytes: Uint8Array;
  let position: unknown;
  if (ArrayBuffer.isView(buffer)) {
    const [first, length, third] = args;
    const slice: Slice =
      typeof first === "object" && first !== null ? first : { offset: first, length, position: third };
    bytes = sliceToWrite(buffer, slice.offset, slice.length);
    position = slice.position;
  } else if (typeof buffer === "string") {
    const encoding = Buffer.isEncoding(args[1] as string) ? (args[1] as BufferEncoding) : "utf8";
    if (encoding.toLowerCase() === "hex" && buffer.length % 2 !== 0) {
      throw invalidArgValue("encoding", encoding, `is invalid for data of length ${buffer.length}`);
    }
    bytes = Buffer.from(buffer, encoding);
    position = args[0];
  } else {
    throw invalidArgType("buffer", ["string", ...VIEW_TYPES], buffer);
  }
  return { buffer, work: (isSync) => writeBytes(file, bytes, writePosition(position), isSync) };
}

function toViews(buffers: unknown): Uint8Array[] {
  if (!Array.isArray(buffers) || !buffers.every(ArrayBuffer.isView)) {
    throw invalidArgType("buffers", "ArrayBufferView[]", buffers);
  }
  return buffers.map((view) => bytesOf(view));
}

// Both of these make one system call on joined bytes, which keeps an append in one piece.
export function readv(fd: unknown, buffers: unknown, position?: unknown): Transfer {
  const [file, views] = [toDescriptor(fd), toViews(buffers)];
  const work: Work<number> = (isSync) => {
    const joined = new Uint8Array(views.reduce((total, view) => total + view.length, 0));
    return andThen(readBytes(file, joined, writePosition(position), isSync), (count) => {
      let start = 0;
      for (const view of views) {
        view.set(joined.subarray(start, Math.min(count, start + view.length)));
        start += view.length;
      }
      return count;
    });
  };
  return { buffer: buffers, work };
}

export function writev(fd: unknown, buffers: unknown, position?: unknown): Transfer {
  const [file, views] = [toDescriptor(fd), toViews(buffers)];
  const work: Work<number> = (isSync) =>
    views.length === 0 ? 0 : writeBytes(file, Buffer.concat(views), writePosition(position), isSync);
  return { buffer: buffers, work };
}

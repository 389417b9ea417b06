import type { CreateReadStreamOptions, CreateWriteStreamOptions } from "node:fs/promises";
import { validateBoolean, validateObject } from "../../internal/validate.ts";
import { ReadableStream } from "../../web/standard.ts";
import { EventEmitter } from "../events/index.ts";
import { readFile, writingChunks } from "./contents.ts";
import { close, fdatasync, fsync, ftruncate, read, readv, type Slice, write, writev } from "./descriptors.ts";
import { invalidState } from "./errors.ts";
import { andFinally, promised, type Transfer, type TransferFields, type Work } from "./forms.ts";
import { loadReadline } from "./lazy.ts";
import { fchmod, fchown, fstat, futimes } from "./metadata.ts";
import { ReadStream, WriteStream } from "./streams.ts";

const CLOSED = -1;
const WEB_CHUNK_BYTES = 16 * 1024;

/** Keeps the descriptor open, in spite of `close()`, until the function that it gives is called. */
export const kRetain = Symbol("retain");

export class FileHandle extends EventEmitter {
  #fd: number;
  #users = 0;
  #closing?: Promise<void>;
  #whenUnused?: () => void;
  #hasWebStream = false;

  constructor(fd: number) {
    super();
    this.#fd = fd;
    // Callers pass it on detached, as in `.finally(handle.close)`.
    this.close = this.close.bind(this);
  }

  get fd(): number {
    return this.#fd;
  }

  appendFile(data: unknown, options?: unknown) {
    return this.#use("writeFile", (fd) => writingChunks(fd, data, options, "a"));
  }

  writeFile(data: unknown, options?: unknown) {
    return this.#use("writeFile", (fd) => writingChunks(fd, data, options, "w"));
  }

  readFile(options?: unknown) {
    return this.#use("readFile", (fd) => readFile(fd, options));
  }

  chmod(mode: unknown) {
    return this.#use("fchmod", (fd) => fchmod(fd, mode));
  }

  chown(uid: unknown, gid: unknown) {
    return this.#use("fchown", (fd) => fchown(fd, uid, gid));
  }

  datasync() {
    return this.#use("fdatasync", fdatasync);
  }

  sync() {
    return this.#use("fsync", fsync);
  }

  stat(options?: unknown) {
    return this.#use("fstat", (fd) => fstat(fd, options));
  }

  truncate(length?: unknown) {
    return this.#use("ftruncate", (fd) => ftruncate(fd, length));
  }

  utimes(atime: unknown, mtime: unknown) {
    return this.#use("futimes", (fd) => futimes(fd, atime, mtime));
  }

  read(buffer?: unknown, offset?: unknown, length?: unknown, position?: unknown) {
    return this.#transfer("read", ["bytesRead", "buffer"], (fd) => {
      const hasBuffer = ArrayBuffer.isView(buffer);
      const options = hasBuffer ? (offset ?? 0) : (buffer ?? {});
      const isSlice = hasBuffer && typeof options !== "object";
      if (!isSlice) validateObject(options, "options");
      const slice: Slice = isSlice ? { offset, length, position } : options;
      // Here, unlike in `fs.read`, a null length means the rest of the buffer.
      const rest = { offset: slice.offset, length: slice.length ?? undefined, position: slice.position };
      return read(fd, { ...rest, buffer: hasBuffer ? buffer : slice.buffer });
    });
  }

  readv(buffers: unknown, position?: unknown) {
    return this.#transfer("readv", ["bytesRead", "buffers"], (fd) => readv(fd, buffers, position));
  }

  write(buffer: unknown, ...rest: unknown[]) {
    return this.#transfer("write", ["bytesWritten", "buffer"], (fd) => write(fd, buffer, ...rest));
  }

  writev(buffers: unknown, position?: unknown) {
    return this.#transfer("writev", ["bytesWritten", "buffers"], (fd) => writev(fd, buffers, position));
  }

  createReadStream(options?: CreateReadStreamOptions) {
    return new ReadStream(undefined, { ...options, fd: this });
  }

  createWriteStream(options?: CreateWriteStreamOptions) {
    return new WriteStream(undefined, { ...options, fd: this });
  }

  readLines(options?: CreateReadStreamOptions) {
    return loadReadline().createInterface({
      input: this.createReadStream(options),
      crlfDelay: Number.POSITIVE_INFINITY,
    });
  }

  readableWebStream(options: unknown = {}) {
    if (this.#fd === CLOSED) throw invalidState("The FileHandle is closed");
    if (this.#closing) throw invalidState("The FileHandle is closing");
    if (this.#hasWebStream) throw invalidState("The FileHandle is locked");
    validateObject(options, "options");
    const { autoClose = false } = options as { autoClose?: unknown };
    validateBoolean(autoClose, "options.autoClose");
    this.#hasWebStream = true;
    let endStream = () => {};
    const finish = () => {
      this.off("close", endStream);
      return autoClose ? this.close() : undefined;
    };
    return new ReadableStream({
      type: "bytes",
      autoAllocateChunkSize: WEB_CHUNK_BYTES,
      start: (controller) => {
        endStream = () => {
          controller.close();
          controller.byobRequest?.respond(0);
        };
        this.once("close", endStream);
      },
      pull: async ({ byobRequest }) => {
        const count = (await this.read(byobRequest?.view)).bytesRead as number;
        if (this.#closing) return;
        if (count > 0) return byobRequest?.respond(count);
        await finish();
        endStream();
      },
      cancel: finish,
    });
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#closing = promise;
    const closeNow = () => {
      resolve(promised(() => close(this.#fd)));
      this.#fd = CLOSED;
    };
    if (this.#users === 0) closeNow();
    else this.#whenUnused = closeNow;
    this.emit("close");
    return promise;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  [kRetain](): () => void {
    this.#users++;
    return () => {
      if (--this.#users > 0) return;
      this.#whenUnused?.();
      this.#whenUnused = undefined;
    };
  }

  #use<T>(syscall: string, prepare: (fd: number) => Work<T>): Promise<T> {
    return promised(() => {
      if (this.#fd === CLOSED) throw Object.assign(new Error("file closed"), { code: "EBADF", syscall });
      const work = prepare(this.#fd);
      return () => andFinally(() => work(false), this[kRetain]());
    });
  }

  async #transfer(syscall: string, fields: TransferFields, prepare: (fd: number) => Transfer) {
    let transfer: Transfer | undefined;
    const count = await this.#use(syscall, (fd) => {
      transfer = prepare(fd);
      return transfer.work;
    });
    return { __proto__: null, [fields[0]]: count, [fields[1]]: transfer?.buffer } as Record<string, unknown>;
  }
}

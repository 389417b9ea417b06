// `fs.Utf8Stream`: a writer for logs, which gathers small writes into larger ones.
import type * as NodeFs from "node:fs";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import {
  validateBoolean,
  validateFunction,
  validateObject,
  validateOneOf,
  validateString,
  validateUint32,
} from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { EventEmitter } from "../events/index.ts";
import { dirname } from "../path/index.ts";
import { clearInterval, setInterval, setTimeout, type Timeout } from "../timers/index.ts";
import { invalidState } from "./errors.ts";
import { loadModule } from "./lazy.ts";

type Failure = NodeJS.ErrnoException | null | undefined;
type Done = (error?: Failure) => void;

const MAX_WRITE_BYTES = 16 * 1024;
const HIGH_WATER_MARK = MAX_WRITE_BYTES + 3;
const BUSY_RETRY_MS = 100;
const REPLACEABLE = ["write", "writeSync", "fsync", "fsyncSync", "close", "open", "mkdir", "mkdirSync"] as const;

function toSettings(options: NodeFs.Utf8StreamOptions) {
  validateObject(options, "options");
  const { append = true, mkdir = false, sync = false, fsync = false, contentMode = "utf8" } = options;
  const { minLength = 0, maxLength = 0, maxWrite = MAX_WRITE_BYTES, periodicFlush = 0 } = options;
  const { mode, retryEAGAIN = () => true, fs: replacements = {} } = options;
  const switches = { append, mkdir, sync, fsync };
  const sizes = { minLength, maxLength, maxWrite, periodicFlush };
  for (const [name, value] of Object.entries(switches)) validateBoolean(value, `options.${name}`);
  for (const [name, value] of Object.entries(sizes)) validateUint32(value, `options.${name}`);
  validateOneOf(contentMode, "options.contentMode", ["buffer", "utf8"]);
  validateFunction(retryEAGAIN, "options.retryEAGAIN");
  validateObject(replacements, "options.fs");
  const fs: typeof NodeFs = { ...loadModule(), ...replacements };
  for (const name of REPLACEABLE) validateFunction(fs[name], `options.fs.${name}`);
  if (minLength >= maxWrite)
    throw invalidArgValue("minLength", minLength, `should be smaller than maxWrite (${maxWrite})`);
  return { ...switches, ...sizes, contentMode, mode, retryEAGAIN, fs };
}

export class Utf8Stream extends EventEmitter {
  readonly #settings: ReturnType<typeof toSettings>;
  /** What waits to be written, in batches of about `maxWrite` bytes. */
  readonly #batches: { pieces: Buffer[]; length: number }[] = [];
  #length = 0;
  #fd = -1;
  #file?: string;
  #opening = false;
  #writing = false;
  #ending = false;
  #destroyed = false;
  #flushes: Done[] = [];
  #timer?: Timeout;

  constructor(options: NodeFs.Utf8StreamOptions = {}) {
    super();
    this.#settings = toSettings(options);
    const target = options.fd ?? options.dest;
    if (typeof target === "string") {
      this.#open(target);
    } else if (typeof target === "number") {
      this.#fd = target;
      nextTick(() => this.emit("ready"));
    } else {
      throw invalidArgType("fd", ["number", "string"], target);
    }
    const { periodicFlush } = this.#settings;
    if (periodicFlush > 0) this.#timer = setInterval(() => this.flush(), periodicFlush).unref();
  }

  static {
    const names = [
      "append",
      "contentMode",
      "fsync",
      "maxLength",
      "minLength",
      "mkdir",
      "mode",
      "periodicFlush",
      "sync",
    ];
    for (const name of names) {
      Object.defineProperty(Utf8Stream.prototype, name, {
        get(this: Utf8Stream) {
          return Reflect.get(this.#settings, name);
        },
      });
    }
  }

  get fd(): number {
    return this.#fd;
  }

  get file(): string | undefined {
    return this.#file;
  }

  get writing(): boolean {
    return this.#writing || this.#opening;
  }

  write(data: unknown): boolean {
    this.#requireAlive();
    const { contentMode, maxLength, maxWrite, minLength } = this.#settings;
    if (contentMode === "utf8") validateString(data, "data");
    else if (!Buffer.isBuffer(data)) throw invalidArgType("data", "Buffer", data);
    const bytes = typeof data === "string" ? Buffer.from(data) : (data as Buffer);
    if (maxLength > 0 && this.#length + bytes.length > maxLength) {
      this.emit("drop", data);
    } else {
      const last = this.#batches.at(-1);
      if (last && last.length + bytes.length <= maxWrite) {
        last.pieces.push(bytes);
        last.length += bytes.length;
      } else {
        this.#batches.push({ pieces: [bytes], length: bytes.length });
      }
      this.#length += bytes.length;
      if (this.#length >= minLength) this.#pump();
    }
    return this.#length < Math.max(minLength, HIGH_WATER_MARK);
  }

  flush(done: Done = () => {}): void {
    validateFunction(done, "cb");
    if (this.#destroyed) return void done(invalidState("Utf8Stream is destroyed"));
    if (this.#settings.minLength === 0) return void done();
    this.#flushes.push(done);
    this.#pump();
  }

  flushSync(): void {
    this.#requireAlive();
    if (this.#fd < 0) throw invalidState("Invalid file descriptor");
    while (this.#batches.length > 0) {
      const bytes = this.#takeBatch();
      const [error, count] = this.#writeSync(bytes);
      this.#account(bytes, count);
      if (error && !this.#mayRetry(error, bytes)) throw error;
    }
    // Pipes and terminals cannot be synchronised, and need not be.
    attempt(() => this.#settings.fs.fsyncSync(this.#fd));
  }

  reopen(file?: NodeFs.PathLike): void {
    this.#requireAlive();
    if (this.#ending) return;
    if (this.writing)
      return void this.once(this.#opening ? "ready" : "drain", () => this.#destroyed || this.reopen(file));
    const path = file ?? this.#file;
    if (path === undefined) {
      throw nodeError(
        Error,
        "ERR_OPERATION_FAILED",
        "Operation failed: a Utf8Stream made from a descriptor needs a file to reopen",
      );
    }
    const previous = this.#fd;
    this.#open(path as string, () => this.#settings.fs.close(previous, (error) => error && this.emit("error", error)));
  }

  end(): void {
    this.#requireAlive();
    this.#ending = true;
    this.#pump();
  }

  destroy(): void {
    if (this.#destroyed) return;
    if (this.#opening) return void this.once("ready", () => this.destroy());
    this.#destroyed = true;
    this.#batches.length = 0;
    clearInterval(this.#timer);
    const { fs } = this.#settings;
    const closed: Done = (error) => {
      if (error) return void this.emit("error", error);
      if (this.#ending && !this.#writing) this.emit("finish");
      this.emit("close");
    };
    if (this.#fd < 0) nextTick(closed);
    else fs.fsync(this.#fd, () => (this.#fd === 1 || this.#fd === 2 ? closed() : fs.close(this.#fd, closed)));
  }

  [Symbol.dispose](): void {
    this.destroy();
  }

  #requireAlive(): void {
    if (this.#destroyed) throw invalidState("Utf8Stream is destroyed");
  }

  #open(file: string, replaced?: () => void): void {
    const { fs, sync, mkdir, append, mode } = this.#settings;
    const flags = append ? "a" : "w";
    const opened = (error: Failure, fd = -1) => {
      this.#opening = false;
      if (error) return void this.emit("error", error);
      [this.#fd, this.#file] = [fd, file];
      replaced?.();
      if (sync) nextTick(() => this.emit("ready"));
      else this.emit("ready");
      if (this.#isDue()) this.#pump();
    };
    if (sync) {
      if (mkdir) fs.mkdirSync(dirname(file), { recursive: true });
      opened(null, fs.openSync(file, flags, mode));
      return;
    }
    this.#opening = true;
    const open: Done = (error) => (error ? opened(error) : fs.open(file, flags, mode, opened));
    if (mkdir) fs.mkdir(dirname(file), { recursive: true }, open);
    else open();
  }

  #isDue(): boolean {
    return this.#ending || this.#flushes.length > 0 || (this.#length > 0 && this.#length >= this.#settings.minLength);
  }

  #takeBatch(): Buffer {
    return Buffer.concat(this.#batches.shift()?.pieces ?? []);
  }

  /** Puts back what was not written. */
  #account(bytes: Buffer, count: number): void {
    this.#length -= count;
    if (count < bytes.length) this.#batches.unshift({ pieces: [bytes.subarray(count)], length: bytes.length - count });
  }

  /** A replaced `write` is given text in text mode, unless a short write has split a character. */
  #payload(bytes: Buffer): string {
    const startsMidCharacter = (bytes[0] & 0xc0) === 0x80;
    return (this.#settings.contentMode === "utf8" && !startsMidCharacter ? bytes.toString() : bytes) as string;
  }

  #writeSync(bytes: Buffer): [error: Failure, count: number] {
    let count = 0;
    const error = attempt(() => {
      count = this.#settings.fs.writeSync(this.#fd, this.#payload(bytes));
    });
    return [error, count];
  }

  #mayRetry(error: NodeJS.ErrnoException, bytes: Buffer): boolean {
    const isBusy = error.code === "EAGAIN" || error.code === "EBUSY";
    return isBusy && this.#settings.retryEAGAIN(error, bytes.length, this.#length - bytes.length);
  }

  #pump(): void {
    if (this.writing || this.#destroyed) return;
    if (this.#batches.length === 0 || this.#fd < 0) return void this.#settle();
    const bytes = this.#takeBatch();
    this.#writing = true;
    if (this.#settings.sync) this.#written(bytes, ...this.#writeSync(bytes));
    else this.#settings.fs.write(this.#fd, this.#payload(bytes), (error, count) => this.#written(bytes, error, count));
  }

  #written(bytes: Buffer, error: Failure, count: number): void {
    const { fs, fsync, sync } = this.#settings;
    this.#account(bytes, error ? 0 : count);
    if (error && this.#mayRetry(error, bytes)) {
      const retry = () => {
        this.#writing = false;
        this.#pump();
      };
      setTimeout(retry, BUSY_RETRY_MS);
      return;
    }
    this.#writing = false;
    if (error) {
      const flushes = this.#flushes.splice(0);
      for (const done of flushes) done(error);
      if (flushes.length === 0 || this.listenerCount("error") > 0) this.emit("error", error);
      return;
    }
    this.emit("write", count);
    if (this.#destroyed) return;
    if (fsync) fs.fsyncSync(this.#fd);
    if (this.#batches.length > 0 && (count < bytes.length || this.#isDue())) return void this.#pump();
    if (!this.#ending) {
      if (sync) nextTick(() => this.emit("drain"));
      else this.emit("drain");
    }
    if (!this.#writing) this.#settle();
  }

  /** All that was due has been written. */
  #settle(): void {
    for (const done of this.#flushes.splice(0)) {
      if (this.#settings.fsync || this.#fd < 0) nextTick(done);
      else this.#settings.fs.fsync(this.#fd, (error) => done(error?.code === "EINVAL" ? null : error));
    }
    if (this.#ending) this.destroy();
  }
}

function attempt(action: () => void): Failure {
  try {
    action();
    return null;
  } catch (error) {
    return error as Failure;
  }
}

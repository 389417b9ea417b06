// ReadStream and WriteStream. They are functions and not classes, because graceful-fs and its like
// call them without `new`, on objects of their own.
import type * as NodeFs from "node:fs";
import { invalidArgType, nodeError, outOfRange } from "../../internal/errors.ts";
import { validateBoolean, validateFunction, validateInteger } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { finished, Readable, Writable } from "../stream/index.ts";
import { toDescriptor, toOptions, toPath } from "./arguments.ts";
import { notImplemented } from "./errors.ts";
import { FileHandle, kRetain } from "./file-handle.ts";
import { named } from "./forms.ts";
import { loadModule } from "./lazy.ts";
import type { Path } from "./ops.ts";

type Done = (error?: Error | null) => void;
type Counted = (error: NodeJS.ErrnoException | null, count: number) => void;

/** The calls that a stream makes, which `options.fs` replaces. */
interface Calls {
  open(path: Path, flags: unknown, mode: unknown, done: (error: Error | null, fd: number) => void): void;
  close(fd: number, done: Done): void;
  fsync(fd: number, done: Done): void;
  read(fd: number, buffer: Buffer, offset: number, length: number, position: number | undefined, done: Counted): void;
  write(fd: number, buffer: Buffer, offset: number, length: number, position: number | undefined, done: Counted): void;
  writev(fd: number, buffers: Buffer[], position: number | undefined, done: Counted): void;
}

interface Options {
  fd: unknown;
  fs: Calls;
  flags: unknown;
  mode: unknown;
  start: unknown;
  end: unknown;
  flush: unknown;
  autoClose: boolean;
  highWaterMark: number;
}

const kCalls = Symbol("calls");
/** Set while a read or a write is under way: what to do after it, in place of carrying on. */
const kBusy = Symbol("busy");

interface FileState {
  fd: number | null;
  path: Path;
  flags: unknown;
  mode: unknown;
  start?: number;
  pos?: number;
  flush?: boolean;
  autoClose: boolean;
  open?(): void;
  close(done?: Done): void;
  [kCalls]: Calls;
  [kBusy]?: { after?: Done };
}

type Reader = Readable & FileState & { end: number; bytesRead: number };
type Writer = Writable & FileState & { bytesWritten: number };

function callsOn(handle: FileHandle): Calls {
  const release = handle[kRetain]();
  const count = (transfer: Promise<Record<string, unknown>>, done: Counted) =>
    transfer.then(
      (result) => nextTick(done, null, (result.bytesRead ?? result.bytesWritten) as number),
      (error) => nextTick(done, error, 0),
    );
  return {
    open() {
      throw notImplemented("open()");
    },
    close(_fd, done) {
      release();
      handle.close().then(() => done(), done);
    },
    fsync: (_fd, done) => void handle.sync().then(() => done(), done),
    read: (_fd, buffer, offset, length, position, done) => count(handle.read(buffer, offset, length, position), done),
    write: (_fd, buffer, offset, length, position, done) => count(handle.write(buffer, offset, length, position), done),
    writev: (_fd, buffers, position, done) => count(handle.writev(buffers, position), done),
  };
}

/** Gives a copy of the options with inherited ones included, for the base class. */
function attachFile(stream: Reader | Writer, path: unknown, given: unknown, defaultFlags: string) {
  const options: Partial<Options> & ReturnType<typeof toOptions> = {};
  const source = toOptions<Record<string, unknown>>(given);
  for (const name in source) Object.assign(options, { [name]: source[name] });
  const { fd, autoClose = true } = options;

  let calls = options.fs ?? (loadModule() as unknown as Calls);
  if (fd === undefined || fd === null) {
    stream.fd = null;
    validateFunction(calls.open, "options.fs.open");
    stream.path = toPath(path);
    stream.flags = options.flags === undefined ? defaultFlags : options.flags;
    stream.mode = options.mode === undefined ? 0o666 : options.mode;
  } else if (fd instanceof FileHandle) {
    if (options.fs) throw notImplemented("FileHandle with fs");
    stream.fd = toDescriptor(fd.fd);
    calls = callsOn(fd);
    fd.on("close", () => stream.close());
  } else if (typeof fd === "number") {
    stream.fd = toDescriptor(fd);
  } else {
    throw invalidArgType("options.fd", ["number", "FileHandle"], fd);
  }
  if (autoClose) validateFunction(calls.close, "options.fs.close");
  Object.defineProperties(stream, { [kCalls]: { value: calls }, [kBusy]: { writable: true } });

  if (options.start !== undefined) validateInteger(options.start, "start", 0);
  stream.start = options.start;
  stream.pos = options.start;
  return { ...options, autoDestroy: autoClose };
}

/** A subclass with an `open` of its own tells how that went by emitting `open` or `error`. */
function openAsSubclassDoes(stream: Reader | Writer, done: Done): void {
  const emitter: NodeJS.EventEmitter = stream;
  const { emit } = emitter;
  emitter.emit = (event: string | symbol, ...args: unknown[]) => {
    if (event === "open" || event === "error") {
      emitter.emit = emit;
      done(event === "error" ? (args[0] as Error) : undefined);
    }
    return event === "error" || emit.call(stream, event, ...args);
  };
  stream.open?.();
}

/** Marks a read or a write as under way. The function that it gives says whether to carry on after it. */
function beginTransfer(stream: FileState): (error: Error | null) => boolean {
  const busy: { after?: Done } = {};
  stream[kBusy] = busy;
  return (error) => {
    stream[kBusy] = undefined;
    busy.after?.(error);
    return !busy.after;
  };
}

function closeFile(stream: FileState, error: Error | null, done: Done): void {
  const { fd, [kCalls]: calls } = stream;
  if (fd === null) return void done(error);
  const close = (earlier?: Error | null) => {
    calls.close(fd, (later) => done(later || earlier || error));
    stream.fd = null;
  };
  if (stream.flush) calls.fsync(fd, close);
  else close();
}

const shared = {
  _construct(this: Reader | Writer, done: Done) {
    if (typeof this.fd === "number") return done();
    if (typeof this.open === "function") return openAsSubclassDoes(this, done);
    this[kCalls].open(this.path, this.flags, this.mode, (error, fd) => {
      if (error) return done(error);
      this.fd = fd;
      done();
      (this as NodeJS.EventEmitter).emit("open", fd);
      (this as NodeJS.EventEmitter).emit("ready");
    });
  },

  _destroy(this: FileState, error: Error | null, done: Done) {
    const busy = this[kBusy];
    if (busy) busy.after = (failed) => closeFile(this, error ?? failed ?? null, done);
    else closeFile(this, error, done);
  },
};

function derive(stream: { prototype: object }, base: { prototype: object }, stateName: string, methods: object): void {
  Object.setPrototypeOf(stream, base);
  Object.setPrototypeOf(stream.prototype, base.prototype);
  Object.assign(stream.prototype, shared, methods);
  type Internals = Record<string, { autoDestroy: boolean }>;
  Object.defineProperties(stream.prototype, {
    autoClose: {
      configurable: true,
      get(this: Internals) {
        if (!this[stateName]) throw nodeError(TypeError, "ERR_INVALID_THIS", 'Value of "this" must be a file stream');
        return this[stateName].autoDestroy;
      },
      set(this: Internals, value: boolean) {
        this[stateName].autoDestroy = value;
      },
    },
    pending: {
      configurable: true,
      get(this: FileState) {
        return this.fd === null;
      },
    },
  });
}

function FileReadStream(this: Reader, path: unknown, given?: unknown): unknown {
  if (!(this instanceof FileReadStream)) return new ReadStream(path, given);
  const options = attachFile(this, path, given, "r");
  validateFunction(this[kCalls].read, "options.fs.read");
  const { end = Number.POSITIVE_INFINITY } = options;
  if (end !== Number.POSITIVE_INFINITY) validateInteger(end, "end", 0);
  this.end = end as number;
  if (this.start !== undefined && this.start > this.end)
    throw outOfRange("start", `<= "end" (here: ${end})`, this.start);
  this.bytesRead = 0;
  return Reflect.apply(Readable, this, [{ ...options, highWaterMark: options.highWaterMark ?? 64 * 1024 }]);
}

derive(FileReadStream, Readable, "_readableState", {
  _read(this: Reader, wanted: number) {
    const size = Math.min(wanted, this.end - (this.pos ?? this.bytesRead) + 1);
    if (size <= 0) return void this.push(null);
    const buffer = Buffer.allocUnsafeSlow(size);
    const carriesOn = beginTransfer(this);
    this[kCalls].read(this.fd as number, buffer, 0, size, this.pos, (error, count) => {
      if (!carriesOn(error)) return;
      if (error) return void (this.autoClose ? this.destroy(error) : this.emit("error", error));
      if (count === 0) return void this.push(null);
      if (this.pos !== undefined) this.pos += count;
      this.bytesRead += count;
      // A copy, so that a short chunk does not keep the whole buffer alive.
      this.push(count === size ? buffer : Buffer.from(buffer.subarray(0, count)));
    });
  },

  close(this: Reader, done?: Done) {
    if (typeof done === "function") finished(this, done);
    this.destroy();
  },
});

function FileWriteStream(this: Writer, path: unknown, given?: unknown): unknown {
  if (!(this instanceof FileWriteStream)) return new WriteStream(path, given);
  const options = attachFile(this, path, given, "w");
  const { write, writev, fsync } = this[kCalls];
  if (write || !writev) validateFunction(write, "options.fs.write");
  if (writev) validateFunction(writev, "options.fs.writev");
  else this._writev = undefined;
  const flush = options.flush ?? false;
  validateBoolean(flush, "options.flush");
  if (flush) validateFunction(fsync, "options.fs.fsync");
  this.flush = flush;
  this.bytesWritten = 0;
  Reflect.apply(Writable, this, [{ ...options, decodeStrings: true }]);
  if (options.encoding) this.setDefaultEncoding(options.encoding as BufferEncoding);
  return undefined;
}

const MAX_IDLE_WRITES = 5;

function writeChunks(stream: Writer, chunks: Buffer[], done: Done, idleWrites = 0): void {
  const calls = stream[kCalls];
  const carriesOn = beginTransfer(stream);
  const written: Counted = (failure, taken) => {
    const error = failure?.code === "EAGAIN" ? null : failure;
    const count = failure ? 0 : taken;
    if (!carriesOn(error)) {
      return done(error ?? nodeError(Error, "ERR_STREAM_DESTROYED", "Cannot call write after a stream was destroyed"));
    }
    if (error) return done(error);
    stream.bytesWritten += count;
    if (stream.pos !== undefined) stream.pos += count;
    if (count >= chunks.reduce((total, chunk) => total + chunk.length, 0)) return done();
    if (count === 0 && idleWrites >= MAX_IDLE_WRITES) return done(nodeError(Error, "ERR_SYSTEM_ERROR", "write failed"));
    writeChunks(stream, [Buffer.concat(chunks).subarray(count)], done, count === 0 ? idleWrites + 1 : 0);
  };
  if (chunks.length === 1 && calls.write)
    calls.write(stream.fd as number, chunks[0], 0, chunks[0].length, stream.pos, written);
  else calls.writev(stream.fd as number, chunks, stream.pos, written);
}

derive(FileWriteStream, Writable, "_writableState", {
  _write(this: Writer, chunk: Buffer, _encoding: string, done: Done) {
    writeChunks(this, [chunk], done);
  },

  _writev(this: Writer, pieces: { chunk: Buffer }[], done: Done) {
    const chunks = pieces.map(({ chunk }) => chunk);
    writeChunks(this, chunks, done);
  },

  close(this: Writer, done?: Done) {
    if (done && this.closed) return nextTick(done);
    if (done) this.on("close", done);
    if (!this.autoClose) this.on("finish", () => this.destroy());
    this.end();
  },

  destroySoon: Writable.prototype.end,
});

type StreamClass<Stream> = new (path: unknown, options?: unknown) => Stream;

export const ReadStream = named("ReadStream", FileReadStream) as unknown as StreamClass<NodeFs.ReadStream>;
export const WriteStream = named("WriteStream", FileWriteStream) as unknown as StreamClass<NodeFs.WriteStream>;

// The stream behind every format. Fields with an underscore have Node's names, which packages such
// as minizlib and pngjs rely on.

import type { TransformOptions } from "node:stream";
import { completeLater, nextTick } from "../../runtime/loop.ts";
import { allocate, Bytes, viewBytes } from "../buffer/bytes.ts";
import type { Callback } from "../stream/base.ts";
import { finished, Transform } from "../stream/index.ts";
import { constants } from "./constants.ts";
import { closed, tooLarge, trailingJunk } from "./errors.ts";
import { Handle } from "./handle.ts";
import {
  Deflate,
  type Format,
  flushOf,
  formatOf,
  levelOf,
  type Options,
  strategyOf,
  streamOptionsOf,
} from "./options.ts";

const FORMAT = Symbol("format");
const OUTPUT = Symbol("output");
const RESUME = Symbol("resume");
/** Marks the empty chunk that carries a flush through the queue of writes. */
const FLUSH = Symbol("flush");

/** Less output than this is made in one go, so that a thousand calls at once do not hold a thousand states. */
const UNPAUSED_BYTES = 1024 * 1024;

type Chunk = Uint8Array & { [FLUSH]?: number };

/** Never constructed: `initialise` sets up objects that inherit from it. */
export class ZlibStream extends Transform {
  declare bytesWritten: number;
  declare _handle: Handle | null;
  declare _writeState: Uint32Array;
  declare _chunkSize: number;
  declare _outOffset: number;
  declare _defaultFlushFlag: number;
  declare _finishFlushFlag: number;
  declare _maxOutputLength: number;
  declare _rejectGarbageAfterEnd: boolean;
  declare _info: boolean;
  declare _level: number | undefined;
  declare _strategy: number | undefined;
  declare [FORMAT]: Format;
  declare [OUTPUT]: Buffer | undefined;
  /** Goes on with a write that stopped because nobody was reading. */
  declare [RESUME]: (() => void) | undefined;

  get _closed(): boolean {
    return !this._handle;
  }

  get _outBuffer(): Buffer {
    this[OUTPUT] ??= allocate(this._chunkSize);
    return this[OUTPUT];
  }

  reset(): void {
    openHandle(this).reset();
  }

  flush(kind?: number | (() => void), callback?: () => void): void {
    const format = this[FORMAT];
    const done = typeof kind === "function" ? kind : callback;
    const flush = flushOf(format, typeof kind === "function" ? undefined : kind, "kind", format.fullFlush);
    if (!this.writableEnded) this.write(Object.assign(new Bytes(0), { [FLUSH]: flush }), done);
    else if (done && this.writableFinished) nextTick(done);
    else if (done) this.once("end", done);
  }

  params(givenLevel: number, givenStrategy: number, callback?: () => void): void {
    const level = levelOf(givenLevel, "level", this._level);
    const strategy = strategyOf(givenStrategy, "strategy", this._strategy);
    if (level === this._level && strategy === this._strategy) {
      if (callback) nextTick(callback);
      return;
    }
    this.flush(Math.min(constants.Z_SYNC_FLUSH, this[FORMAT].fullFlush), () => {
      if (!this._handle) return;
      this._handle.params(level, strategy);
      this._level = level;
      this._strategy = strategy;
      callback?.();
    });
  }

  close(callback?: () => void): void {
    if (callback) finished(this, callback);
    this.destroy();
  }

  override _destroy(error: Error | null, done: Callback): void {
    release(this);
    done(error);
  }

  override _read(size: number): void {
    const resume = this[RESUME];
    this[RESUME] = undefined;
    resume?.();
    super._read(size);
  }

  /** So that `finish` does not wait for the last output to be read. */
  override _final(done: Callback): void {
    done();
  }

  override _flush(done: Callback): void {
    this._transform(new Bytes(0), "buffer", done);
  }

  override _transform(chunk: Chunk, _encoding: string, done: Callback): void {
    let flush = chunk[FLUSH] ?? this._defaultFlushFlag;
    if (this.writableEnded && this.writableLength === chunk.byteLength) {
      const { flushes } = this[FORMAT];
      if (flushes.indexOf(this._finishFlushFlag) > flushes.indexOf(flush)) flush = this._finishFlushFlag;
    }
    pump(this, viewBytes(chunk), flush, done);
  }

  _processChunk(chunk: Uint8Array, flush: number, done?: Callback): Buffer | undefined {
    if (done === undefined) return convertNow(this, chunk, flush);
    pump(this, chunk, flush, done);
    return undefined;
  }
}

/** Not a constructor, because old packages inherit with `Inflate.call(this, options)`. */
export function initialise(stream: ZlibStream, mode: number, given?: Options | null): void {
  const format = formatOf(mode);
  const options = given || {};
  const settings = format.settings(mode, options);
  const fields = streamOptionsOf(format, options);
  const handle = new Handle(settings);
  const bytesOnly = { encoding: undefined, objectMode: false, writableObjectMode: false, flush: undefined };
  Reflect.apply(Transform, stream, [{ ...options, ...bytesOnly } satisfies TransformOptions]);
  Object.assign(stream, fields, { bytesWritten: 0, _handle: handle, _writeState: handle.progress, _outOffset: 0 });
  stream[FORMAT] = format;
  if (mode >= constants.BROTLI_DECODE) return;
  stream._level = settings.parameters.get(Deflate.level);
  stream._strategy = settings.parameters.get(Deflate.strategy);
}

function openHandle(stream: ZlibStream): Handle {
  if (!stream._handle) throw closed();
  return stream._handle;
}

function release(stream: ZlibStream): void {
  stream._handle?.close();
  stream._handle = null;
}

/** Fills what is left of the current output buffer, and returns that part. */
function nextOutput(stream: ZlibStream, handle: Handle, input: Uint8Array, flush: number): Buffer {
  const output = stream._outBuffer.subarray(stream._outOffset);
  handle.step(flush, input, output);
  stream.bytesWritten += input.length - handle.unread;
  if (handle.room === 0) stream[OUTPUT] = undefined;
  stream._outOffset = handle.room === 0 ? 0 : stream._chunkSize - handle.room;
  return output.subarray(0, output.length - handle.room);
}

/** Pushes one chunk in each turn of the event loop, and none while the reader is behind. */
function pump(stream: ZlibStream, input: Uint8Array, flush: number, done: Callback): void {
  completeLater(() => {
    const handle = stream._handle;
    if (!handle) return done();
    let output: Buffer;
    try {
      output = nextOutput(stream, handle, input, flush);
    } catch (error) {
      stream.destroy(error as Error);
      return;
    }
    const { room, unread } = handle;
    const isWanted = output.length === 0 || stream.push(output);
    if (stream.destroyed) return done();
    if (room === 0) {
      const resume = () => pump(stream, input.subarray(input.length - unread), flush, done);
      if (isWanted) resume();
      else stream[RESUME] = resume;
      return;
    }
    // Input that is left though there was room lies after the end of the compressed data.
    if (unread > 0 && stream._rejectGarbageAfterEnd) return done(trailingJunk());
    if (unread > 0) stream.push(null);
    done();
  });
}

/** Turns all of `input` into one Buffer and closes the stream. It pauses after each large step. */
export function* convert(stream: ZlibStream, input: Uint8Array, flush: number): Generator<void, Buffer> {
  const handle = openHandle(stream);
  try {
    let rest = input;
    while (true) {
      const length = handle.gather(flush, rest);
      if (length > stream._maxOutputLength) throw tooLarge(stream._maxOutputLength);
      if (handle.room > 0) break;
      rest = rest.subarray(rest.length - handle.unread);
      if (length >= UNPAUSED_BYTES) yield;
    }
    if (handle.unread > 0 && stream._rejectGarbageAfterEnd) throw trailingJunk();
    stream.bytesWritten = input.length - handle.unread;
    return handle.take();
  } finally {
    release(stream);
  }
}

export function convertNow(stream: ZlibStream, input: Uint8Array, flush: number): Buffer {
  const steps = convert(stream, input, flush);
  while (true) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

// How Readable has changed since Node 18.
import type { Abortable } from "node:events";
import { validateAbortSignal, validateObject } from "../../internal/validate.ts";
import { addAbortSignal, defineMethods, Readable, Stream, type Writable } from "./base.ts";

interface ReadableState {
  buffer: { first(): Uint8Array; shift(): Uint8Array };
  length: number;
  highWaterMark: number;
  objectMode: boolean;
  decoder: object | null;
  flowing: boolean | null;
  ended: boolean;
  needReadable: boolean;
  emittedReadable: boolean;
  dataEmitted: boolean;
  errorEmitted: boolean;
  closeEmitted: boolean;
}
type Internals = Readable & { _readableState: ReadableState };

const { read, pause, pipe, resume } = Readable.prototype;

/** Takes a chunk that `_read` has just pushed, without asking for more. */
function takeFreshChunk(stream: Internals): Uint8Array {
  const state = stream._readableState;
  const chunk = state.buffer.shift();
  state.length -= chunk.length;
  state.needReadable = state.length === 0 && !state.ended;
  if (!state.errorEmitted && !state.closeEmitted) {
    state.dataEmitted = true;
    stream.emit("data", chunk);
  }
  return chunk;
}

function takeBufferedChunk(stream: Internals): Uint8Array {
  const state = stream._readableState;
  // Asking for a size raises the mark to it, but the caller did not ask.
  const { highWaterMark } = state;
  const chunk = read.call(stream, state.buffer.first().length);
  state.highWaterMark = highWaterMark;
  return chunk;
}

/** Without a size, bytes come out chunk by chunk as they were pushed. Node 18 joined them. */
function readChunk(this: Internals, size?: number): unknown {
  const state = this._readableState;
  const keepsChunks = () => !state.objectMode && !state.decoder;
  if (size !== undefined || state.flowing || !keepsChunks()) return read.call(this, size);
  const wasEmpty = state.length === 0;
  if (wasEmpty) {
    if (state.ended) return read.call(this);
    state.emittedReadable = false;
    read.call(this, 0);
    if (state.length === 0 && !state.ended) return null;
    if (state.length === 0 || !keepsChunks()) return read.call(this);
  }
  const chunk = wasEmpty ? takeFreshChunk(this) : takeBufferedChunk(this);
  // A read at the end is what schedules the `end` event.
  if (state.length === 0 && state.ended) read.call(this);
  return chunk;
}

/** A `write` that throws fails the destination. In Node 18 it was an uncaught exception. */
function guardedPipe(this: Readable, destination: Writable, options?: { end?: boolean }): Writable {
  const earlier = this.listenerCount("data");
  pipe.call(this, destination, options);
  if (this.listenerCount("data") === earlier) return destination;
  const forward = this.rawListeners("data")[earlier];
  function guarded(this: Readable, chunk: unknown): void {
    try {
      forward.call(this, chunk);
    } catch (error) {
      destination.destroy(error as Error);
    }
  }
  // As with `once`, this lets `unpipe` remove the wrapper by naming the original.
  guarded.listener = forward;
  // Not the stream's own `on`, which would resume it.
  Stream.prototype.on.call(this.removeListener("data", forward), "data", guarded);
  return destination;
}

Object.assign(Readable.prototype, {
  pipe: guardedPipe,
  read: readChunk,
  pause(this: Readable) {
    return this.destroyed ? this : pause.call(this);
  },
  resume(this: Readable) {
    return this.destroyed ? this : resume.call(this);
  },
});

defineMethods(Readable.prototype, {
  compose(this: Readable, stream: NodeJS.WritableStream, options?: Abortable) {
    if (options != null) validateObject(options, "options");
    if (options?.signal != null) validateAbortSignal(options.signal, "options.signal");
    const composed = Stream.compose(this, stream);
    return options?.signal ? addAbortSignal(options.signal, composed) : composed;
  },
});
Reflect.deleteProperty(Readable.prototype, "asIndexedPairs");

// How Writable has changed since Node 18.
import { AbortError } from "../../internal/errors.ts";
import { nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { type Callback, Duplex, defineMethods, Readable, Transform, Writable, whenFinished } from "./base.ts";
import { unknownEncoding } from "./errors.ts";

interface WritableState {
  length: number;
  highWaterMark: number;
  needDrain: boolean;
  buffered: unknown[];
  writing: boolean;
}
type Internals = Writable & { _writableState: WritableState };

const { write, end, destroy, cork, uncork } = Writable.prototype;

/** Success is reported as `null`; Node 18 passed nothing. */
function withNull(argument: unknown): unknown {
  return typeof argument === "function" ? (((error) => argument(error ?? null)) satisfies Callback) : argument;
}

/** After `_construct`, the package stops buffering a tick before it flushes. A write in between must not overtake. */
function flushEarlierWrites(stream: Internals): void {
  const { buffered, writing } = stream._writableState;
  if (writing || buffered.length === 0) return;
  cork.call(stream);
  uncork.call(stream);
}

const methods = {
  write(this: Internals, chunk: unknown, encoding?: unknown, callback?: unknown): boolean {
    const state = this._writableState;
    flushEarlierWrites(this);
    const { needDrain } = state;
    if (Reflect.apply(write, this, [chunk, withNull(encoding), withNull(callback)])) return true;
    // Back-pressure is judged after `_write`, so a chunk that was taken at once causes none.
    const hasRoom = state.length < state.highWaterMark || state.length === 0;
    if (!hasRoom || this.writableEnded || this.destroyed || this.errored) return false;
    state.needDrain = needDrain;
    return true;
  },

  end(this: Internals, chunk?: unknown, encoding?: unknown, callback?: unknown): Writable {
    flushEarlierWrites(this);
    return Reflect.apply(end, this, [withNull(chunk), withNull(encoding), withNull(callback)]);
  },

  // Also for Duplex, whose buffered writes are then told of the failure.
  destroy,
};
Object.assign(Writable.prototype, methods);
Object.assign(Duplex.prototype, methods);

const transformChunk = Transform.prototype._write;
Transform.prototype._write = function (this: Transform, chunk, encoding, callback) {
  transformChunk.call(this, chunk, encoding, (error) => {
    // Once the transform has ended its output, that must be noticed before more is written.
    if (!error && Reflect.get(this, "_readableState").ended) nextTick(callback);
    else callback(error);
  });
};

defineMethods(Writable.prototype, {
  [Symbol.asyncDispose](this: Writable): Promise<void> {
    if (!this.destroyed) this.destroy(this.writableFinished ? undefined : new AbortError());
    return new Promise((resolve, reject) => {
      whenFinished(this, (error) => (error && error.name !== "AbortError" ? reject(error) : resolve()));
    });
  },
});

// Both kinds of state store `options.defaultEncoding` as they are made, so a bad one is refused there.
const kDefaultEncoding = Symbol("defaultEncoding");
for (const State of [Reflect.get(Readable, "ReadableState"), Reflect.get(Writable, "WritableState")]) {
  Object.defineProperty(State.prototype, "defaultEncoding", {
    get() {
      return this[kDefaultEncoding];
    },
    set(encoding: string) {
      if (encoding !== "utf8" && !Buffer.isEncoding(encoding)) throw unknownEncoding(encoding);
      this[kDefaultEncoding] = encoding;
    },
  });
}

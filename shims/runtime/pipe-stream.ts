import { Buffer } from "../node/buffer/index.ts";
import { Duplex } from "../node/stream/index.ts";
import { unwatch, watch } from "./loop.ts";
import type { Pipe } from "./pipe.ts";

type Done = (error?: Error | null) => void;

/** A Node stream over a pipe, which it closes. */
export class PipeStream extends Duplex {
  readonly #pipe: Pipe;
  #handedOver = false;

  constructor(pipe: Pipe, sides: { readable: boolean; writable: boolean }) {
    super({ ...sides, allowHalfOpen: true });
    this.#pipe = pipe;
  }

  /** Stops reading, and gives the pipe for a command to use directly. */
  static handOver(stream: PipeStream): Pipe {
    unwatch(stream.#pipe);
    stream.#handedOver = true;
    stream.#pipe.makeBlocking();
    return stream.#pipe;
  }

  /** Lets the stream run to its end, unless somebody has begun to read it. */
  discardIfUnread(): void {
    if (this.#handedOver) this.destroy();
    else if (this.listenerCount("readable") === 0) this.resume();
  }

  /** Takes the pipe back, if it was handed over. */
  override resume(): this {
    if (this.#handedOver) {
      this.#handedOver = false;
      this._read();
    }
    return super.resume();
  }

  ref(): this {
    this.#pipe.referenced = true;
    return this;
  }

  unref(): this {
    this.#pipe.referenced = false;
    return this;
  }

  override _read(): void {
    if (this.#handedOver) return;
    watch(this.#pipe, "read", () => {
      if (this.destroyed) return;
      let bytes: ReturnType<Pipe["read"]>;
      try {
        bytes = this.#pipe.read();
      } catch (error) {
        this.destroy(error as Error);
        return;
      }
      if (bytes === undefined) this._read();
      else this.receive(bytes && Buffer.from(bytes.buffer));
    });
  }

  /** Takes each chunk that was read, and `null` at the end. */
  protected receive(chunk: Buffer | null): void {
    this.push(chunk);
    // Ends a stream that nobody reads, if nothing is left in it.
    if (chunk === null) this.read(0);
  }

  override _write(chunk: Uint8Array, encoding: BufferEncoding, done: Done): void {
    let written: number;
    try {
      written = this.#pipe.write(chunk);
    } catch (error) {
      done(error as Error);
      return;
    }
    if (written === chunk.length) done();
    else watch(this.#pipe, "write", () => this._write(chunk.subarray(written), encoding, done));
  }

  override _final(done: Done): void {
    if (this.readable) this.#pipe.shutdown();
    else this.#pipe.close();
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    this.#pipe.close();
    done(error);
  }
}

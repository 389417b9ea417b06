import { Buffer } from "../node/buffer/index.ts";
import { attachTransport, Socket } from "../node/net/socket.ts";
import type { Done } from "../node/net/transport.ts";
import { unwatch, watch } from "./loop.ts";
import type { Pipe } from "./pipe.ts";

/** A socket over a pipe, which it closes. */
export class PipeStream extends Socket {
  readonly #pipe: Pipe;
  #handedOver = false;

  constructor(pipe: Pipe, sides: { readable: boolean; writable: boolean }) {
    super({ ...sides, allowHalfOpen: true });
    this.#pipe = pipe;
    attachTransport(this, {
      readStart: () => this.#readOnce(),
      readStop() {},
      write: (bytes, done) => this.#write(bytes, done),
      shutdown: (done) => {
        if (this.readable) pipe.shutdown();
        else pipe.close();
        done();
      },
      close: () => pipe.close(),
      ref: () => Object.assign(pipe, { referenced: true }),
      unref: () => Object.assign(pipe, { referenced: false }),
    });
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

  #readOnce(): void {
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
      if (bytes === undefined) this.#readOnce();
      else this.receive(bytes && Buffer.from(bytes.buffer));
    });
  }

  /** Takes each chunk that was read, and `null` at the end. */
  protected receive(chunk: Buffer | null): void {
    this._handle?.receiver?.data(chunk);
  }

  #write(chunk: Uint8Array, done: Done): void {
    let written: number;
    try {
      written = this.#pipe.write(chunk);
    } catch (error) {
      done(error as Error);
      return;
    }
    if (written === chunk.length) done();
    else watch(this.#pipe, "write", () => this.#write(chunk.subarray(written), done));
  }
}

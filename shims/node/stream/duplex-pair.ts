import type { DuplexOptions } from "node:stream";
import { nextTick } from "../../runtime/loop.ts";
import { type Callback, Duplex } from "./base.ts";

class DuplexSide extends Duplex {
  #peer: DuplexSide = this;
  /** Completes the peer's write, once this side wants more. */
  #acknowledge: Callback | undefined;

  static pair(options?: DuplexOptions): [Duplex, Duplex] {
    const [left, right] = [new DuplexSide(options), new DuplexSide(options)];
    left.#peer = right;
    right.#peer = left;
    return [left, right];
  }

  override _read(): void {
    const acknowledge = this.#acknowledge;
    this.#acknowledge = undefined;
    acknowledge?.();
  }

  override _write(chunk: { length?: number }, _encoding: string, callback: Callback): void {
    // An empty chunk causes no read, so nothing would acknowledge it.
    if (chunk.length === 0) nextTick(callback);
    else {
      this.#peer.#acknowledge = callback;
      this.#peer.push(chunk);
    }
  }

  override _final(callback: Callback): void {
    this.#peer.on("end", callback).push(null);
  }

  override _destroy(error: Error | null, callback: Callback): void {
    const peer = this.#peer;
    nextTick(() => {
      if (error) peer.destroy();
      else if (!peer.destroyed) peer.push(null);
    });
    callback(error);
  }
}

export function duplexPair(options?: DuplexOptions): [Duplex, Duplex] {
  return DuplexSide.pair(options);
}

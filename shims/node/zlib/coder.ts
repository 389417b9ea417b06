// Compression a piece at a time without a Node stream, for the web's streams and for fetch.

import { Handle } from "./handle.ts";
import { type Format, formatOf, type Options } from "./options.ts";

const PIECE_BYTES = 64 * 1024;
let scratch: Uint8Array<ArrayBuffer> | undefined;

export class Coder {
  readonly #format: Format;
  readonly #handle: Handle;

  constructor(mode: number, options: Options = {}) {
    this.#format = formatOf(mode);
    this.#handle = new Handle(this.#format.settings(mode, options));
  }

  /** Whether the last input went on after the end of the compressed data. */
  get hasLeftovers(): boolean {
    return this.#handle.unread > 0;
  }

  /** Each piece is alone in its buffer, and is made only when it is asked for. */
  *convert(input: Uint8Array, isLast = false): Generator<Uint8Array<ArrayBuffer>, void> {
    const handle = this.#handle;
    const flush = isLast ? this.#format.finish : this.#format.flushes[0];
    scratch ??= new Uint8Array(PIECE_BYTES);
    let rest = input;
    do {
      handle.step(flush, rest, scratch);
      rest = rest.subarray(rest.length - handle.unread);
      if (handle.room < PIECE_BYTES) yield scratch.slice(0, PIECE_BYTES - handle.room);
    } while (handle.room === 0);
  }

  close(): void {
    this.#handle.close();
  }
}

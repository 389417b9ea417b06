// A compressor or decompressor in progress, whose state is in Rust.

import { bindOps } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { Bytes } from "../buffer/bytes.ts";
import { constants } from "./constants.ts";
import { type Failure, failureError } from "./errors.ts";
import { Deflate, type Settings } from "./options.ts";

const ops = bindOps<{
  op_zlib_open(owner: object, mode: number, pairs: Uint32Array, dictionary: Uint8Array, pledged: number): number | null;
  op_zlib_step(id: number, flush: number, input: Uint8Array, output: Uint8Array, progress: Uint32Array): Failure | null;
  op_zlib_gather(id: number, flush: number, input: Uint8Array, progress: Uint32Array): [Failure | null, number];
  op_zlib_take(id: number): ArrayBuffer;
  op_zlib_retune(id: number, level: number, strategy: number): void;
  op_zlib_close(id: number): void;
}>();

/** The Rust state is freed by `close`, or else some time after this object is collected. */
export class Handle {
  /** After a step, the room that it left in the output and the input that it left unread. */
  readonly progress = new Uint32Array(2);
  readonly #settings: Settings;
  #id: number | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    // The state is large, so it waits for the first step. But only the libraries can judge these formats' options.
    if (settings.mode >= constants.BROTLI_DECODE && settings.parameters.size + settings.dictionary.length > 0) {
      this.#open();
      this.reset();
    }
  }

  #open(): number {
    if (this.#id !== undefined) return this.#id;
    const { mode, parameters, dictionary, pledgedSize = -1 } = this.#settings;
    const id = ops.op_zlib_open(this, mode, new Uint32Array([...parameters].flat()), dictionary, pledgedSize);
    if (id === null) {
      const message = mode >= constants.ZSTD_COMPRESS ? "Setting parameter failed" : "Initialization failed";
      throw nodeError(Error, "ERR_ZLIB_INITIALIZATION_FAILED", message);
    }
    this.#id = id;
    return id;
  }

  get room(): number {
    return this.progress[0];
  }

  get unread(): number {
    return this.progress[1];
  }

  step(flush: number, input: Uint8Array, output: Uint8Array): void {
    const failure = ops.op_zlib_step(this.#open(), flush, input, output, this.progress);
    if (failure) throw failureError(failure);
  }

  /** A step that adds to what `take` gives. Returns how long that is now. */
  gather(flush: number, input: Uint8Array): number {
    const [failure, length] = ops.op_zlib_gather(this.#open(), flush, input, this.progress);
    if (failure) throw failureError(failure);
    return length;
  }

  take(): Buffer<ArrayBuffer> {
    return new Bytes(ops.op_zlib_take(this.#open()));
  }

  /** `step` under Node's private name, by which packages such as pngjs call it. */
  writeSync(
    flush: number,
    input: Uint8Array,
    from: number,
    count: number,
    output: Uint8Array,
    to: number,
    room: number,
  ) {
    this.step(flush, input.subarray(from, from + count), output.subarray(to, to + room));
  }

  params(level: number, strategy: number): void {
    if (this.#settings.mode >= constants.BROTLI_DECODE) return;
    this.#settings.parameters.set(Deflate.level, level).set(Deflate.strategy, strategy);
    if (this.#id !== undefined) ops.op_zlib_retune(this.#id, level, strategy);
  }

  /** A later step starts afresh. */
  reset(): void {
    if (this.#id !== undefined) ops.op_zlib_close(this.#id);
    this.#id = undefined;
  }

  close(): void {
    this.reset();
  }
}

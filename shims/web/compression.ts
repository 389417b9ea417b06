// CompressionStream and DecompressionStream. deno_web's give all that a chunk holds at once, however much that is.

import { invalidArgType, nodeError } from "../internal/errors.ts";
import { encode, viewBytes } from "../node/buffer/bytes.ts";
import { isArrayBuffer, isSharedArrayBuffer } from "../node/util/types.ts";
import { Coder } from "../node/zlib/coder.ts";
import { constants } from "../node/zlib/constants.ts";
import { trailingJunk } from "../node/zlib/errors.ts";
import { ReadableStream, WritableStream } from "./standard.ts";

const MODES: Record<string, [compress: number, decompress: number] | undefined> = {
  deflate: [constants.DEFLATE, constants.INFLATE],
  "deflate-raw": [constants.DEFLATERAW, constants.INFLATERAW],
  gzip: [constants.GZIP, constants.GUNZIP],
  brotli: [constants.BROTLI_ENCODE, constants.BROTLI_DECODE],
};

/** As in Node, a small input can be written and closed before anybody reads. */
const READ_AHEAD = { highWaterMark: 1024 * 1024, size: (piece: Uint8Array) => piece.length };

function bytesOf(chunk: unknown): Uint8Array {
  if (typeof chunk === "string") return encode(chunk, "utf8");
  if (isArrayBuffer(chunk) || (ArrayBuffer.isView(chunk) && !isSharedArrayBuffer(chunk.buffer)))
    return viewBytes(chunk);
  if (chunk === null) throw nodeError(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream");
  throw invalidArgType("chunk", ["string", "Buffer", "TypedArray", "DataView"], chunk);
}

/** The standard asks for a TypeError, whatever is wrong with the data. */
function asTypeError(error: unknown): TypeError {
  if (error instanceof TypeError) return error;
  const { message, code } = error as NodeJS.ErrnoException;
  return Object.assign(new TypeError(message, { cause: error }), { code });
}

function streamsAround(coder: Coder) {
  let output: ReadableStreamDefaultController<Uint8Array>;
  let input: WritableStreamDefaultController;
  let demand: PromiseWithResolvers<void> | undefined;
  let stop: { reason: unknown } | undefined;

  function fail(reason: unknown): void {
    stop ??= { reason };
    coder.close();
    output.error(reason);
    input.error(reason);
    demand?.resolve();
  }

  async function feed(chunk: unknown, isLast: boolean): Promise<void> {
    try {
      for (const piece of coder.convert(bytesOf(chunk), isLast)) {
        output.enqueue(piece);
        while (!stop && (output.desiredSize ?? 0) <= 0) {
          demand = Promise.withResolvers();
          await demand.promise;
        }
        if (stop) break;
      }
      if (!stop && coder.hasLeftovers) throw trailingJunk();
    } catch (error) {
      fail(asTypeError(error));
    }
    if (stop) throw stop.reason;
  }

  const readable = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        output = controller;
      },
      pull: () => demand?.resolve(),
      cancel: fail,
    },
    READ_AHEAD,
  );
  const writable = new WritableStream({
    start(controller) {
      input = controller;
    },
    write: (chunk) => feed(chunk, false),
    async close() {
      await feed("", true);
      coder.close();
      output.close();
    },
    abort: fail,
  });
  return { readable, writable };
}

abstract class CodingStream {
  readonly #streams: ReturnType<typeof streamsAround>;

  constructor(name: string, format: unknown, direction: 0 | 1) {
    const modes = Object.hasOwn(MODES, `${format}`) ? MODES[`${format}`] : undefined;
    if (modes === undefined) {
      const message = `Failed to construct '${name}': 1st argument '${format}' is not a valid enum value of type CompressionFormat.`;
      throw nodeError(TypeError, "ERR_INVALID_ARG_VALUE", message);
    }
    this.#streams = streamsAround(new Coder(modes[direction], { rejectGarbageAfterEnd: true }));
  }

  get readable() {
    return this.#streams.readable;
  }

  get writable() {
    return this.#streams.writable;
  }
}

export class CompressionStream extends CodingStream {
  constructor(format: unknown) {
    super("CompressionStream", format, 0);
  }
}

export class DecompressionStream extends CodingStream {
  constructor(format: unknown) {
    super("DecompressionStream", format, 1);
  }
}

for (const { name, prototype } of [CompressionStream, DecompressionStream]) {
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
}

// Undoes a response's Content-Encoding with the decoders behind DecompressionStream, without its streams.
import { bindOps } from "../../internal/core.ts";
import { notSupported } from "../../internal/errors.ts";
import type { Bytes, Source } from "./source.ts";

type Format = "gzip" | "deflate" | "deflate-raw" | "brotli";

const ops = bindOps<{
  op_compression_new(format: Format, isDecoder: true): object;
  op_compression_write(decoder: object, input: Bytes): Bytes;
  op_compression_finish(decoder: object, reportErrors: true): Bytes;
}>();

const CODINGS = ["gzip", "x-gzip", "deflate", "br", "zstd"];
const MAX_CODINGS = 5;
/** A decoder gives all that its input holds at once, so the input is rationed to aim at this much. */
const AIMED_OUTPUT_BYTES = 256 * 1024;
const MIN_RATION_BYTES = 16;
const MAX_RATION_BYTES = 16 * 1024;

/** As in Node, a body with any unknown coding is left as it is. */
export function decoded(source: Source, contentEncoding: string | null): Source {
  const codings = contentEncoding?.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (codings.length > MAX_CODINGS) {
    throw new Error(`too many content-encodings in response: ${codings.length}, maximum allowed is ${MAX_CODINGS}`);
  }
  if (!codings.every((coding) => CODINGS.includes(coding))) return source;
  return codings.reduceRight((inner: Source, coding) => new Decoding(inner, coding), source);
}

function formatOf(coding: string, firstByte: number): Format {
  if (coding === "zstd") throw notSupported("a zstd response", "leave zstd out of the accept-encoding header");
  // Some servers leave out zlib's wrapper, whose first byte names method 8.
  if (coding === "deflate") return (firstByte & 0x0f) === 8 ? "deflate" : "deflate-raw";
  return coding === "br" ? "brotli" : "gzip";
}

function decode(step: () => Bytes): Bytes {
  try {
    return step();
  } catch (error) {
    const message = `the compressed body is damaged, or has data after its end (${(error as Error).message})`;
    throw Object.assign(new Error(message), { errno: -3, code: "Z_DATA_ERROR" });
  }
}

class Decoding implements Source {
  readonly givesAway = true;
  readonly #source: Source;
  readonly #coding: string;
  #decoder?: object;
  #input: Bytes = new Uint8Array();
  #ration = 4 * MIN_RATION_BYTES;

  constructor(source: Source, coding: string) {
    this.#source = source;
    this.#coding = coding;
  }

  async read(): Promise<Bytes | null> {
    for (;;) {
      const input = this.#input.length > 0 ? this.#input : await this.#source.read();
      const output = input ? this.#feed(input) : this.#finish();
      if (output === null || output.length > 0) return output;
    }
  }

  cancel(reason?: unknown) {
    return this.#source.cancel(reason);
  }

  #feed(input: Bytes): Bytes {
    this.#decoder ??= ops.op_compression_new(formatOf(this.#coding, input[0]), true);
    const decoder = this.#decoder;
    const output = decode(() => ops.op_compression_write(decoder, input.subarray(0, this.#ration)));
    this.#input = input.subarray(this.#ration);
    const next = output.length > AIMED_OUTPUT_BYTES ? this.#ration / 2 : this.#ration * 2;
    this.#ration = Math.min(Math.max(next, MIN_RATION_BYTES), MAX_RATION_BYTES);
    return output;
  }

  #finish(): Bytes | null {
    const decoder = this.#decoder;
    this.#decoder = undefined;
    return decoder ? decode(() => ops.op_compression_finish(decoder, true)) : null;
  }
}

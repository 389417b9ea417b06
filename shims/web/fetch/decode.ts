// Undoes a response's Content-Encoding.
import type { Coder } from "../../node/zlib/coder.ts";
import { constants } from "../../node/zlib/constants.ts";
import type { Bytes, Source } from "./source.ts";

const MODES = new Map([
  ["gzip", constants.GUNZIP],
  ["x-gzip", constants.GUNZIP],
  ["deflate", constants.INFLATE],
  ["br", constants.BROTLI_DECODE],
  ["zstd", constants.ZSTD_DECOMPRESS],
]);
const MAX_CODINGS = 5;

/** As in Node, a body with any unknown coding is left as it is. */
export function decoded(source: Source, contentEncoding: string | null): Source {
  const codings = contentEncoding?.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (codings.length > MAX_CODINGS) {
    throw new Error(`too many content-encodings in response: ${codings.length}, maximum allowed is ${MAX_CODINGS}`);
  }
  const modes = codings.flatMap((coding) => MODES.get(coding) ?? []);
  return modes.length < codings.length ? source : modes.reduceRight(decoding, source);
}

function coderFor(mode: number, firstByte: number): Coder {
  const { Coder }: typeof import("../../node/zlib/coder.ts") = require("../../node/zlib/coder.ts");
  // Some servers leave out zlib's wrapper, whose first byte names method 8.
  return new Coder(mode === constants.INFLATE && (firstByte & 0x0f) !== 8 ? constants.INFLATERAW : mode);
}

/** As in Node, compressed data that stops short is no error, nor is what follows its end. */
async function* piecesOf(source: Source, mode: number): AsyncGenerator<Bytes, void> {
  let coder: Coder | undefined;
  try {
    for (let input = await source.read(); input; input = await source.read()) {
      if (input.length === 0 || coder?.hasLeftovers) continue;
      coder ??= coderFor(mode, input[0]);
      yield* coder.convert(input);
    }
  } finally {
    coder?.close();
  }
}

function decoding(source: Source, mode: number): Source {
  const pieces = piecesOf(source, mode);
  return {
    givesAway: true,
    read: async () => (await pieces.next()).value ?? null,
    cancel: (reason) => source.cancel(reason),
  };
}

// Checks the options of each format, and turns them into what the Rust side takes.

import type { BrotliOptions, ZlibOptions, ZstdOptions } from "node:zlib";
import { invalidArgType, nodeError, notSupported, outOfRange } from "../../internal/errors.ts";
import { validateBoolean } from "../../internal/validate.ts";
import { viewBytes } from "../buffer/bytes.ts";
import buffer from "../buffer/index.ts";
import { isAnyArrayBuffer } from "../util/types.ts";
import { constants } from "./constants.ts";

export type Options = ZlibOptions & BrotliOptions & ZstdOptions & { rejectGarbageAfterEnd?: boolean };

export interface Settings {
  mode: number;
  /** Values by their numbers. */
  parameters: Map<number, number>;
  dictionary: Uint8Array;
  pledgedSize?: number;
}

export interface Format {
  /** Its kinds of flush, from the one that does nothing to the one that ends the data. */
  flushes: number[];
  /** What `flush()` does when it is given no kind. */
  fullFlush: number;
  finish: number;
  settings(mode: number, options: Options): Settings;
}

/** The parameters of deflate, in the order that `ops/zlib/deflate.rs` takes them. */
export const Deflate = { windowBits: 0, level: 1, memLevel: 2, strategy: 3, singleMember: 4 };

const { kMaxLength } = buffer;

/** As in Node, `NaN` means the default. */
export function numberWithin(value: unknown, name: string, min: number, max: number, fallback: number): number {
  if (value === undefined || Number.isNaN(value)) return fallback;
  if (typeof value !== "number") throw invalidArgType(name, "number", value);
  if (!Number.isFinite(value)) throw outOfRange(name, "a finite number", value);
  if (value >= min && value <= max) return value;
  throw outOfRange(name, Number.isFinite(max) ? `>= ${min} and <= ${max}` : `>= ${min}`, value);
}

export const levelOf = (value: unknown, name: string, fallback = constants.Z_DEFAULT_LEVEL) =>
  numberWithin(value, name, constants.Z_MIN_LEVEL, constants.Z_MAX_LEVEL, fallback);

export const strategyOf = (value: unknown, name: string, fallback = constants.Z_DEFAULT_STRATEGY) =>
  numberWithin(value, name, constants.Z_DEFAULT_STRATEGY, constants.Z_FIXED, fallback);

export const flushOf = (format: Format, value: unknown, name: string, fallback: number) =>
  numberWithin(value, name, 0, Math.max(...format.flushes), fallback);

export function streamOptionsOf(format: Format, options: Options) {
  const { Z_MIN_CHUNK, Z_MAX_CHUNK, Z_DEFAULT_CHUNK } = constants;
  const { rejectGarbageAfterEnd = false } = options;
  validateBoolean(rejectGarbageAfterEnd, "options.rejectGarbageAfterEnd");
  return {
    _chunkSize: Math.floor(
      numberWithin(options.chunkSize, "options.chunkSize", Z_MIN_CHUNK, Z_MAX_CHUNK, Z_DEFAULT_CHUNK),
    ),
    _defaultFlushFlag: flushOf(format, options.flush, "options.flush", format.flushes[0]),
    _finishFlushFlag: flushOf(format, options.finishFlush, "options.finishFlush", format.finish),
    _maxOutputLength: numberWithin(options.maxOutputLength, "options.maxOutputLength", 1, kMaxLength, kMaxLength),
    _info: Boolean(options.info),
    _rejectGarbageAfterEnd: rejectGarbageAfterEnd,
  };
}

function dictionaryOf({ dictionary }: Options): Uint8Array {
  if (dictionary === undefined) return new Uint8Array(0);
  // A copy, because a reset reads it again.
  if (ArrayBuffer.isView(dictionary) || isAnyArrayBuffer(dictionary)) return new Uint8Array(viewBytes(dictionary));
  throw invalidArgType("options.dictionary", ["Buffer", "TypedArray", "DataView", "ArrayBuffer"], dictionary);
}

function windowBitsOf(mode: number, { windowBits }: Options): number {
  const { INFLATE, GUNZIP, UNZIP, GZIP, DEFLATERAW, Z_MIN_WINDOWBITS, Z_MAX_WINDOWBITS } = constants;
  // The largest window reads whatever a header asks for.
  if ([INFLATE, GUNZIP, UNZIP].includes(mode) && (windowBits ?? 0) === 0) return Z_MAX_WINDOWBITS;
  // Only zlib's own wrapping can be written with the smallest window.
  if (mode === DEFLATERAW && windowBits === Z_MIN_WINDOWBITS) return windowBits + 1;
  const min = mode === GZIP ? Z_MIN_WINDOWBITS + 1 : Z_MIN_WINDOWBITS;
  return numberWithin(windowBits, "options.windowBits", min, Z_MAX_WINDOWBITS, Z_MAX_WINDOWBITS);
}

function parametersOf(options: Options, highest: number, refuse: (key: string) => Error): Map<number, number> {
  const parameters = new Map<number, number>();
  for (const [key, value] of Object.entries(options.params ?? {})) {
    const number = Number(key);
    if (!(number >= 0 && number <= highest) || parameters.has(number)) throw refuse(key);
    if (typeof value !== "number" && typeof value !== "boolean") {
      throw invalidArgType("options.params[key]", "number", value);
    }
    parameters.set(number, Number(value));
  }
  return parameters;
}

const deflate: Format = {
  flushes: [
    constants.Z_NO_FLUSH,
    constants.Z_BLOCK,
    constants.Z_PARTIAL_FLUSH,
    constants.Z_SYNC_FLUSH,
    constants.Z_FULL_FLUSH,
    constants.Z_FINISH,
  ],
  fullFlush: constants.Z_FULL_FLUSH,
  finish: constants.Z_FINISH,
  settings(mode, options) {
    const { Z_MIN_MEMLEVEL, Z_MAX_MEMLEVEL, Z_DEFAULT_MEMLEVEL } = constants;
    const { level, memLevel, strategy } = options;
    const parameters = new Map([
      [Deflate.windowBits, windowBitsOf(mode, options)],
      [Deflate.level, levelOf(level, "options.level")],
      [
        Deflate.memLevel,
        numberWithin(memLevel, "options.memLevel", Z_MIN_MEMLEVEL, Z_MAX_MEMLEVEL, Z_DEFAULT_MEMLEVEL),
      ],
      [Deflate.strategy, strategyOf(strategy, "options.strategy")],
      [Deflate.singleMember, options.rejectGarbageAfterEnd ? 1 : 0],
    ]);
    return { mode, parameters, dictionary: dictionaryOf(options) };
  },
};

const brotli: Format = {
  flushes: [
    constants.BROTLI_OPERATION_PROCESS,
    constants.BROTLI_OPERATION_FLUSH,
    constants.BROTLI_OPERATION_EMIT_METADATA,
    constants.BROTLI_OPERATION_FINISH,
  ],
  fullFlush: constants.BROTLI_OPERATION_FLUSH,
  finish: constants.BROTLI_OPERATION_FINISH,
  settings(mode, options) {
    const parameters = parametersOf(options, constants.BROTLI_PARAM_NDIRECT, (key) =>
      nodeError(RangeError, "ERR_BROTLI_INVALID_PARAM", `${key} is not a valid Brotli parameter`),
    );
    for (const name of ["BROTLI_PARAM_NPOSTFIX", "BROTLI_PARAM_NDIRECT"] as const) {
      if (parameters.get(constants[name])) throw notSupported(name, "leave it out, and the encoder chooses");
      parameters.delete(constants[name]);
    }
    return { mode, parameters, dictionary: dictionaryOf(options) };
  },
};

const zstd: Format = {
  flushes: [constants.ZSTD_e_continue, constants.ZSTD_e_flush, constants.ZSTD_e_end],
  fullFlush: constants.ZSTD_e_flush,
  finish: constants.ZSTD_e_end,
  settings(mode, options) {
    const highest = mode === constants.ZSTD_COMPRESS ? constants.ZSTD_c_overlapLog : constants.ZSTD_d_windowLogMax;
    const parameters = parametersOf(options, highest, (key) =>
      nodeError(RangeError, "ERR_ZSTD_INVALID_PARAM", `${key} is not a valid zstd parameter`),
    );
    const pledgedSize = options.pledgedSrcSize;
    if (pledgedSize !== undefined && typeof pledgedSize !== "number") {
      throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", "pledgedSrcSize must be a number");
    }
    if (pledgedSize !== undefined && !(pledgedSize >= 0)) {
      throw nodeError(RangeError, "ERR_OUT_OF_RANGE", "pledgedSrcSize must be non-negative");
    }
    return { mode, parameters, dictionary: dictionaryOf(options), pledgedSize };
  },
};

export function formatOf(mode: number): Format {
  if (mode >= constants.ZSTD_COMPRESS) return zstd;
  return mode >= constants.BROTLI_DECODE ? brotli : deflate;
}

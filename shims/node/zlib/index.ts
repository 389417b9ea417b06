import { absentFunctions } from "../../internal/absent-module.ts";
import { bindOps } from "../../internal/core.ts";
import { invalidArgType } from "../../internal/errors.ts";
import { validateFunction, validateUint32 } from "../../internal/validate.ts";
import { completeLater } from "../../runtime/loop.ts";
import { encode, viewBytes } from "../buffer/bytes.ts";
import { isAnyArrayBuffer } from "../util/types.ts";
import { codes, constants } from "./constants.ts";
import type { Options } from "./options.ts";
import { convert, convertNow, initialise, ZlibStream } from "./stream.ts";

const ops = bindOps<{ op_zlib_crc32(data: Uint8Array, start: number): number }>();

const CLASS_MODES = {
  Deflate: constants.DEFLATE,
  Inflate: constants.INFLATE,
  Gzip: constants.GZIP,
  Gunzip: constants.GUNZIP,
  DeflateRaw: constants.DEFLATERAW,
  InflateRaw: constants.INFLATERAW,
  Unzip: constants.UNZIP,
  BrotliCompress: constants.BROTLI_ENCODE,
  BrotliDecompress: constants.BROTLI_DECODE,
  ZstdCompress: constants.ZSTD_COMPRESS,
  ZstdDecompress: constants.ZSTD_DECOMPRESS,
};
const ZIP_API =
  "ZipEntry ZipFile ZipBuffer createZipArchive createZipArchiveSync zipFiles getMaxZipContentSize setMaxZipContentSize";
const VIEW_TYPES = ["Buffer", "TypedArray", "DataView"];

function bytesOf(input: unknown, name: string, expected: string[]): Uint8Array {
  if (typeof input === "string") return encode(input, "utf8");
  if (ArrayBuffer.isView(input) || isAnyArrayBuffer(input)) return viewBytes(input);
  throw invalidArgType(name, expected, input);
}

function crc32(data: unknown, value: unknown = 0): number {
  const expected = [...VIEW_TYPES, "string"];
  if (isAnyArrayBuffer(data)) throw invalidArgType("data", expected, data);
  const bytes = bytesOf(data, "data", expected);
  validateUint32(value, "value");
  return ops.op_zlib_crc32(bytes, value);
}

const resultOf = (engine: ZlibStream, buffer: Buffer) => (engine._info ? { buffer, engine } : buffer);

function convertLater(engine: ZlibStream, input: unknown, callback: unknown): void {
  validateFunction(callback, "callback");
  const steps = convert(engine, bytesOf(input ?? "", "chunk", ["string", ...VIEW_TYPES]), engine._finishFlushFlag);
  completeLater(function advance() {
    let step: IteratorResult<void, Buffer>;
    try {
      step = steps.next();
    } catch (error) {
      Reflect.apply(callback, engine, [error]);
      return;
    }
    if (step.done) Reflect.apply(callback, engine, [null, resultOf(engine, step.value)]);
    else completeLater(advance);
  });
}

/** The class of one format and direction, its factory, and its two functions for whole buffers. */
function exportsOf(name: string, mode: number): Record<string, object> {
  function Class(this: unknown, options?: Options): ZlibStream {
    const stream = this instanceof Class ? (this as ZlibStream) : Object.create(Class.prototype);
    initialise(stream, mode, options);
    return stream;
  }
  Object.setPrototypeOf(Class.prototype, ZlibStream.prototype);
  Object.setPrototypeOf(Class, ZlibStream);
  Object.defineProperty(Class, "name", { value: name });

  const create = (options?: Options) => Class.call(undefined, options);
  const verb = name[0].toLowerCase() + name.slice(1);
  return {
    [name]: Class,
    [`create${name}`]: (options?: Options) => create(options),
    [verb]: (input: unknown, options?: Options | (() => void), callback?: unknown) =>
      typeof options === "function"
        ? convertLater(create(), input, options)
        : convertLater(create(options), input, callback),
    [`${verb}Sync`]: (input: unknown, options?: Options) => {
      const engine = create(options);
      const bytes = bytesOf(input, "buffer", ["string", ...VIEW_TYPES, "ArrayBuffer"]);
      return resultOf(engine, convertNow(engine, bytes, engine._finishFlushFlag));
    },
  };
}

const zlib: object = Object.assign(
  { crc32 },
  ...Object.entries(CLASS_MODES).map(([name, mode]) => exportsOf(name, mode)),
  absentFunctions("zlib", ZIP_API, "run `zip` or `unzip` with `$`, or use a package such as fflate"),
);

// The old place of the constants, such as `zlib.Z_SYNC_FLUSH`.
for (const [name, value] of Object.entries(constants)) {
  if (!name.startsWith("BROTLI")) Object.defineProperty(zlib, name, { value });
}

export default Object.defineProperties(zlib, {
  constants: { value: constants, enumerable: true },
  codes: { value: codes, enumerable: true },
});

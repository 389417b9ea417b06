// The classes and functions of node:zlib.

import { bindOps } from "../../internal/core.ts";
import { invalidArgType } from "../../internal/errors.ts";
import { validateFunction, validateUint32 } from "../../internal/validate.ts";
import { completeLater } from "../../runtime/loop.ts";
import { encode, viewBytes } from "../buffer/bytes.ts";
import { isAnyArrayBuffer } from "../util/types.ts";
import { CLASS_MODES, namesFor } from "./names.ts";
import type { Options } from "./options.ts";
import { convert, convertNow, initialise, ZlibStream } from "./stream.ts";

const ops = bindOps<{ op_zlib_crc32(data: Uint8Array, start: number): number }>();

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
  const names = namesFor(name);
  return {
    [names.class]: Class,
    [names.factory]: (options?: Options) => create(options),
    [names.later]: (input: unknown, options?: Options | (() => void), callback?: unknown) =>
      typeof options === "function"
        ? convertLater(create(), input, options)
        : convertLater(create(options), input, callback),
    [names.now]: (input: unknown, options?: Options) => {
      const engine = create(options);
      const bytes = bytesOf(input, "buffer", ["string", ...VIEW_TYPES, "ArrayBuffer"]);
      return resultOf(engine, convertNow(engine, bytes, engine._finishFlushFlag));
    },
  };
}

export default Object.assign({ crc32 }, ...Object.entries(CLASS_MODES).map(([name, mode]) => exportsOf(name, mode)));

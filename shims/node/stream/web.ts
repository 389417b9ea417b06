import { readableStreamTee } from "ext:deno_web/06_streams.js";
import { invalidArgType } from "../../internal/errors.ts";
import { validateBoolean } from "../../internal/validate.ts";
import * as standard from "../../web/standard.ts";

function ReadableStreamTee<T>(stream: ReadableStream<T>, cloneForBranch2 = false) {
  if (!(stream instanceof standard.ReadableStream)) throw invalidArgType("stream", "ReadableStream", stream);
  validateBoolean(cloneForBranch2, "cloneForBranch2");
  return readableStreamTee(stream, cloneForBranch2);
}

export default {
  ReadableStreamTee,
  ByteLengthQueuingStrategy: standard.ByteLengthQueuingStrategy,
  get CompressionStream() {
    return require("../../web/compression.ts").CompressionStream;
  },
  CountQueuingStrategy: standard.CountQueuingStrategy,
  get DecompressionStream() {
    return require("../../web/compression.ts").DecompressionStream;
  },
  ReadableByteStreamController: standard.ReadableByteStreamController,
  ReadableStream: standard.ReadableStream,
  ReadableStreamBYOBReader: standard.ReadableStreamBYOBReader,
  ReadableStreamBYOBRequest: standard.ReadableStreamBYOBRequest,
  ReadableStreamDefaultController: standard.ReadableStreamDefaultController,
  ReadableStreamDefaultReader: standard.ReadableStreamDefaultReader,
  TextDecoderStream: standard.TextDecoderStream,
  TextEncoderStream: standard.TextEncoderStream,
  TransformStream: standard.TransformStream,
  TransformStreamDefaultController: standard.TransformStreamDefaultController,
  WritableStream: standard.WritableStream,
  WritableStreamDefaultController: standard.WritableStreamDefaultController,
  WritableStreamDefaultWriter: standard.WritableStreamDefaultWriter,
} satisfies typeof import("node:stream/web");

import type { QueuingStrategy, ReadableByteStreamController, ReadableStreamDefaultController } from "node:stream/web";
import { AbortError, invalidArgType } from "../../internal/errors.ts";
import { validateObject, validateOneOf } from "../../internal/validate.ts";
import { ReadableStream, WritableStream } from "../../web/standard.ts";
import { Buffer } from "../buffer/index.ts";
import { type Duplex, destroyStream, type Readable, Stream, type Writable, whenFinished } from "./base.ts";

type Controller = ReadableStreamDefaultController | ReadableByteStreamController;

const hasState = (stream: unknown, key: string) => typeof Reflect.get(Object(stream), key) === "object";

/** A stream that closed early without an error of its own was aborted. */
function asWebError(error: NodeJS.ErrnoException): Error {
  return error.code === "ERR_STREAM_PREMATURE_CLOSE" ? new AbortError(undefined, { cause: error }) : error;
}

/** The web stream reports errors from here on, so a later one must not count as unhandled. */
function whenSideFinished(stream: Readable | Writable, side: object, callback: (error?: Error) => void): void {
  const stop = whenFinished(stream, side, (error) => {
    stop();
    (stream as Stream).on("error", () => {});
    callback(error ? asWebError(error) : undefined);
  });
}

function defaultStrategy(objectMode: boolean, highWaterMark: number): QueuingStrategy {
  return objectMode ? { highWaterMark } : { highWaterMark, size: (chunk) => chunk?.byteLength ?? chunk?.length ?? 1 };
}

export function readableToWeb(source: Readable, options: { strategy?: QueuingStrategy; type?: "bytes" } = {}) {
  if (!hasState(source, "_readableState")) throw invalidArgType("streamReadable", "stream.Readable", source);
  validateObject(options, "options");
  const { type } = options;
  if (type !== undefined) validateOneOf(type, "options.type", ["bytes", undefined]);
  const { readableObjectMode: objectMode, readableHighWaterMark: highWaterMark } = source;
  const strategy = type ? { highWaterMark } : (options.strategy ?? defaultStrategy(objectMode, highWaterMark));
  let open = true;

  function start(controller: Controller): void {
    const close = () => {
      controller.close();
      if ("byobRequest" in controller) controller.byobRequest?.respond(0);
    };
    if (!Stream.isReadable(source) && !source.errored) {
      close();
      return;
    }
    whenSideFinished(source, { writable: false }, (error) => {
      if (error) controller.error(error);
      else if (open) close();
    });
    source.pause().on("data", (chunk) => {
      if (!open) return;
      // A copy: the Buffer may share a pool, which a byte stream would detach.
      controller.enqueue(Buffer.isBuffer(chunk) && !objectMode ? new Uint8Array(chunk) : chunk);
      if ((controller.desiredSize ?? 0) <= 0) source.pause();
    });
  }

  function cancel(reason: unknown): void {
    open = false;
    destroyStream(source, reason);
  }

  const pull = () => void source.resume();
  return new ReadableStream({ type: type as undefined, start, pull, cancel }, strategy);
}

export function writableToWeb(sink: Writable) {
  if (typeof sink?.write !== "function" || typeof sink.on !== "function") {
    throw invalidArgType("streamWritable", "stream.Writable", sink);
  }
  if (sink.destroyed || !Stream.isWritable(sink)) {
    const closed = new WritableStream();
    closed.close();
    return closed;
  }
  let draining: PromiseWithResolvers<void> | undefined;
  let closing: PromiseWithResolvers<void> | undefined;
  sink.on("drain", () => draining?.resolve());

  return new WritableStream(
    {
      start(controller) {
        whenSideFinished(sink, { readable: false }, (error) => {
          if (closing && !error) return closing.resolve();
          const reason = error ?? new AbortError();
          draining?.reject(reason);
          closing?.reject(reason);
          controller.error(reason);
        });
      },
      write(chunk) {
        const isRawBytes = !sink.writableObjectMode && chunk instanceof ArrayBuffer;
        if (sink.write(isRawBytes ? new Uint8Array(chunk) : chunk)) return undefined;
        draining = Promise.withResolvers();
        return draining.promise;
      },
      abort: (reason) => destroyStream(sink, reason),
      close() {
        if (sink.writableEnded) return undefined;
        closing = Promise.withResolvers();
        sink.end();
        return closing.promise;
      },
    },
    defaultStrategy(sink.writableObjectMode, sink.writableHighWaterMark),
  );
}

export function duplexToWeb(duplex: Duplex, options: { readableType?: "bytes"; type?: "bytes" } = {}) {
  if (!hasState(duplex, "_readableState") || !hasState(duplex, "_writableState")) {
    throw invalidArgType("duplex", "stream.Duplex", duplex);
  }
  validateObject(options, "options");
  const writable = writableToWeb(duplex);
  return { writable, readable: readableToWeb(duplex, { type: options.readableType ?? options.type }) };
}

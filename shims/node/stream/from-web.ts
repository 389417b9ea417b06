import type { DuplexOptions, ReadableOptions, WritableOptions } from "node:stream";
import type * as web from "node:stream/web";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateBoolean, validateObject } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { ReadableStream, WritableStream } from "../../web/standard.ts";
import { Buffer } from "../buffer/index.ts";
import { type Callback, Duplex, destroyStream, Readable, Writable } from "./base.ts";

/** Calls back outside the promise, so that a throw there is not taken for a rejection. */
function settle(promise: Promise<unknown>, callback: Callback): void {
  promise.then(
    () => nextTick(() => callback()),
    (error) => nextTick(() => callback(error)),
  );
}

/** A web stream's reader, driving the readable side of a Node stream. */
class Source {
  readonly #reader: web.ReadableStreamDefaultReader;
  #closed = false;

  constructor(stream: web.ReadableStream) {
    this.#reader = stream.getReader();
  }

  attach(owner: Readable): void {
    this.#reader.closed
      .finally(() => {
        this.#closed = true;
      })
      .catch((error) => destroyStream(owner, error));
    owner._read = () => {
      this.#reader.read().then(
        ({ done, value }) => owner.push(done ? null : value),
        (error) => destroyStream(owner, error),
      );
    };
  }

  async cancel(reason: Error | null): Promise<void> {
    if (!this.#closed) await this.#reader.cancel(reason);
  }
}

/** A web stream's writer, driven by the writable side of a Node stream. */
class Sink {
  readonly #writer: web.WritableStreamDefaultWriter;
  #closed = false;

  constructor(stream: web.WritableStream) {
    this.#writer = stream.getWriter();
  }

  attach(owner: Writable): void {
    const writer = this.#writer;
    writer.closed
      .finally(() => {
        this.#closed = true;
      })
      .then(() => {
        if (!owner.writableEnded) throw nodeError(Error, "ERR_STREAM_PREMATURE_CLOSE", "Premature close");
      })
      .catch((error) => destroyStream(owner, error));
    const writeAll = async (chunks: unknown[]) => {
      await writer.ready;
      await Promise.all(chunks.map((chunk) => writer.write(chunk)));
    };
    owner._write = (chunk, _encoding, callback) => settle(writeAll([chunk]), callback);
    owner._writev = (entries, callback) => settle(writeAll(entries.map(({ chunk }) => chunk)), callback);
    owner._final = (callback) => settle(this.#closed ? Promise.resolve() : writer.close(), callback);
  }

  async stop(reason: Error | null): Promise<void> {
    if (!this.#closed) await (reason ? this.#writer.abort(reason) : this.#writer.close());
  }
}

/** The options that the adapters take; the others would replace the adapter's own methods. */
function streamOptions(options: DuplexOptions, stop: (reason: Error | null) => Promise<unknown>): DuplexOptions {
  validateObject(options, "options");
  const { highWaterMark, encoding, signal, objectMode = false, decodeStrings = true, allowHalfOpen = false } = options;
  validateBoolean(objectMode, "options.objectMode");
  validateBoolean(decodeStrings, "options.decodeStrings");
  if (encoding !== undefined && !Buffer.isEncoding(encoding)) throw invalidArgValue("options.encoding", encoding);
  const destroy = (error: Error | null, callback: Callback) => settle(stop(error), () => callback(error));
  return { highWaterMark, encoding, signal, objectMode, decodeStrings, allowHalfOpen, destroy };
}

export function readableFromWeb(stream: unknown, options: ReadableOptions = {}): Readable {
  if (!(stream instanceof ReadableStream)) throw invalidArgType("readableStream", "ReadableStream", stream);
  const checked = streamOptions(options as DuplexOptions, (reason) => source.cancel(reason));
  const source = new Source(stream);
  const readable = new Readable(checked as ReadableOptions);
  source.attach(readable);
  return readable;
}

export function writableFromWeb(stream: unknown, options: WritableOptions = {}): Writable {
  if (!(stream instanceof WritableStream)) throw invalidArgType("writableStream", "WritableStream", stream);
  const checked = streamOptions(options as DuplexOptions, (reason) => sink.stop(reason));
  const sink = new Sink(stream);
  const writable = new Writable(checked as WritableOptions);
  sink.attach(writable);
  return writable;
}

export function duplexFromWeb(pair: Partial<web.ReadableWritablePair> = {}, options: DuplexOptions = {}): Duplex {
  validateObject(pair, "pair");
  const { readable, writable } = pair;
  if (!(readable instanceof ReadableStream)) throw invalidArgType("pair.readable", "ReadableStream", readable);
  if (!(writable instanceof WritableStream)) throw invalidArgType("pair.writable", "WritableStream", writable);
  const checked = streamOptions(options, (reason) => Promise.all([sink.stop(reason), source.cancel(reason)]));
  const sink = new Sink(writable);
  const source = new Source(readable);
  const duplex = new Duplex(checked);
  sink.attach(duplex);
  source.attach(duplex);
  return duplex;
}

import { isReadableStreamDisturbed } from "ext:deno_web/06_streams.js";
import { core } from "../../internal/core.ts";
import { Blob, ReadableStream, URLSearchParams } from "../standard.ts";
import { FormData } from "./form-data.ts";
import { encodeMultipart } from "./multipart.ts";
import { type Bytes, bytesSource, iterableSource, type Source, streamSource, toStream } from "./source.ts";
import { isObject } from "./webidl.ts";

export type BodyInit = ConstructorParameters<typeof globalThis.Response>[0];

/** Content that can be read again, as a redirect needs. */
export type Fixed = Bytes | Blob;

export const isFixed = (content: Fixed | Source): content is Fixed =>
  content instanceof Uint8Array || content instanceof Blob;

export const sizeOf = (content: Fixed) => (content instanceof Blob ? content.size : content.length);

export function open(content: Fixed | Source): Source {
  if (!isFixed(content)) return content;
  return content instanceof Blob ? streamSource(content.stream()) : bytesSource(content);
}

/** The body of a request or a response. It can be used once. */
export class Body {
  /** Absent while only the stream has the bytes. */
  #content?: Fixed | Source;
  #stream?: ReadableStream<Bytes>;
  #taken = false;

  constructor(content: Fixed | Source | ReadableStream<Bytes>) {
    if (content instanceof ReadableStream) this.#stream = content;
    else this.#content = content;
  }

  get isFixed(): boolean {
    return this.#content !== undefined && isFixed(this.#content);
  }

  get used(): boolean {
    return this.#taken || (this.#stream !== undefined && isReadableStreamDisturbed(this.#stream));
  }

  get unusable(): boolean {
    return this.used || this.#stream?.locked === true;
  }

  get stream(): ReadableStream<Bytes> {
    if (this.#stream) return this.#stream;
    this.#stream = this.#content ? toStream(open(this.#content)) : new ReadableStream({ type: "bytes" });
    if (this.#taken) void this.#stream.getReader().cancel();
    if (!this.isFixed) this.#content = undefined;
    return this.#stream;
  }

  /** Uses the body up. It must not be `unusable`. */
  take(options?: { acceptText: boolean }): Fixed | Source {
    const content = this.#content ?? streamSource(this.stream, options);
    if (this.#content) this.#stream?.getReader();
    this.#content = undefined;
    this.#taken = true;
    return content;
  }

  clone(): Body {
    if (this.#content && isFixed(this.#content)) return new Body(this.#content);
    const [ours, theirs] = this.stream.tee();
    this.#stream = ours;
    return new Body(theirs);
  }
}

/** The body for what a snippet gave, and the content type that goes with it. */
export function extractBody(init: NonNullable<BodyInit>): { body: Body; type?: string } {
  if (init instanceof ReadableStream) {
    const body = new Body(init as ReadableStream<Bytes>);
    if (body.unusable) throw new TypeError("Response body object should not be disturbed or locked");
    return { body };
  }
  if (init instanceof Blob) return { body: new Body(init), type: init.type };
  if (init instanceof FormData) {
    const { blob, type } = encodeMultipart(init);
    return { body: new Body(blob), type };
  }
  if (init instanceof URLSearchParams) {
    return { body: new Body(core.encode(`${init}`)), type: "application/x-www-form-urlencoded;charset=UTF-8" };
  }
  if (ArrayBuffer.isView(init)) {
    return { body: new Body(new Uint8Array(init.buffer, init.byteOffset, init.byteLength).slice()) };
  }
  if (core.isAnyArrayBuffer(init)) return { body: new Body(new Uint8Array(init as ArrayBuffer).slice()) };
  if (isObject(init) && Symbol.asyncIterator in init) return { body: new Body(iterableSource(init)) };
  return { body: new Body(core.encode(`${init}`)), type: "text/plain;charset=UTF-8" };
}

// Bodies flow as sources, which cost far less than web streams. One becomes a stream only on demand.
import { core } from "../../internal/core.ts";
import { Buffer } from "../../node/buffer/index.ts";
import { isUint8Array } from "../../node/util/types.ts";
import { ReadableStream } from "../standard.ts";

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Source {
  /** Whether each chunk is alone in a buffer that nobody else holds. */
  readonly givesAway?: boolean;
  /** The length of the whole, if it was announced. */
  readonly length?: number;
  /** `null` at the end. One read at a time. */
  read(): Promise<Bytes | null>;
  cancel(reason?: unknown): void | Promise<void>;
}

export function bytesSource(bytes: Bytes): Source {
  const rest = [bytes];
  return { read: async () => rest.pop() ?? null, cancel: () => void rest.pop() };
}

/** Locks the stream. Node sends a stream of strings, though it refuses to read one as a body. */
export function streamSource(stream: ReadableStream, { acceptText = false } = {}): Source {
  const reader = stream.getReader();
  return {
    async read() {
      const { done, value } = await reader.read();
      if (done) return null;
      if (isUint8Array(value)) return value as Bytes;
      if (acceptText && typeof value === "string") return core.encode(value);
      throw new TypeError("Received non-Uint8Array chunk");
    },
    cancel: (reason) => reader.cancel(reason),
  };
}

export function iterableSource(iterable: AsyncIterable<unknown>): Source {
  const iterator = iterable[Symbol.asyncIterator]();
  return {
    async read() {
      const { done, value } = await iterator.next();
      if (done) return null;
      return isUint8Array(value) ? (value as Bytes) : Buffer.from(value as string);
    },
    async cancel() {
      await iterator.return?.();
    },
  };
}

export function toStream(source: Source): ReadableStream<Bytes> {
  let cancelled = false;
  return new ReadableStream({
    type: "bytes",
    async pull(controller) {
      let chunk = await source.read();
      while (chunk?.length === 0) chunk = await source.read();
      if (cancelled) return;
      // A byte stream detaches the buffers that it is given.
      if (chunk) return controller.enqueue(source.givesAway ? chunk : new Uint8Array(chunk));
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel(reason) {
      cancelled = true;
      return source.cancel(reason);
    },
  });
}

/** All of the source, alone in a new buffer. */
export async function readAll(source: Source): Promise<Bytes> {
  const chunks: Bytes[] = [];
  let whole: Bytes | undefined;
  let size = 0;
  for (let chunk = await source.read(); chunk; chunk = await source.read()) {
    // With the length known, the body is never held twice.
    if (source.length !== undefined && chunk.length < source.length) {
      whole ??= new Uint8Array(source.length);
      whole.set(chunk, size);
    } else {
      chunks.push(chunk);
    }
    size += chunk.length;
  }
  if (whole) return whole;
  if (chunks.length === 1 && source.givesAway) return chunks[0];
  whole = new Uint8Array(size);
  size = 0;
  for (const chunk of chunks) {
    whole.set(chunk, size);
    size += chunk.length;
  }
  return whole;
}

// The internals of readable-stream and deno_web that `stream` is built on.

declare module "readable-stream/lib/stream.js" {
  import Stream from "node:stream";
  export default Stream;
}

declare module "readable-stream/lib/ours/errors.js" {
  const errors: { AbortError: unknown; codes: Record<string, new (...args: unknown[]) => Error> };
  export default errors;
}

declare module "readable-stream/lib/internal/streams/pipeline.js" {
  const pipelines: {
    pipelineImpl(
      stages: unknown[],
      callback: (error?: Error, value?: unknown) => void,
      options?: { signal?: AbortSignal; end?: boolean },
    ): unknown;
  };
  export default pipelines;
}

declare module "readable-stream/lib/internal/streams/utils.js" {
  import type { Duplex } from "node:stream";

  const utils: {
    isIterable(value: unknown): boolean;
    isNodeStream(value: unknown): value is Duplex;
    isWritable(value: unknown): boolean | null;
    isWebStream(value: unknown): boolean;
  };
  export default utils;
}

declare module "ext:deno_web/06_streams.js" {
  export const _state: symbol;
  export function isReadableStreamDisturbed(stream: ReadableStream): boolean;
  export function readableStreamTee<T>(
    stream: ReadableStream<T>,
    clone: boolean,
  ): [ReadableStream<T>, ReadableStream<T>];
}

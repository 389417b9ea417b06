// readable-stream is the streams of Node 18. The files beside this one bring it up to date.
import "./errors.ts";
import "./pending-writes.ts";
import type * as NodeStream from "node:stream";
import base from "readable-stream/lib/stream.js";

export const Stream = base;
export const { Readable, Writable, Duplex, Transform, PassThrough, addAbortSignal } = base;
export type Stream = NodeStream.Stream;
export type Readable = NodeStream.Readable;
export type Writable = NodeStream.Writable;
export type Duplex = NodeStream.Duplex;
export type Transform = NodeStream.Transform;
export type PassThrough = NodeStream.PassThrough;

export type Callback = (error?: Error | null) => void;

/** The package's own `finished`, which `Stream.finished` wraps. */
export const whenFinished = base.finished as unknown as {
  (stream: unknown, callback: Callback): () => void;
  (stream: unknown, options: NodeStream.FinishedOptions, callback: Callback): () => void;
};

/** Destroys any kind of Node stream, with an AbortError if it is cut short and no reason is given. */
export const destroyStream: (stream: unknown, reason?: unknown) => void = Reflect.get(base, "destroy");

/** Adds methods as a class would: writable, but not enumerable. */
export function defineMethods(target: object, methods: Record<PropertyKey, unknown>): void {
  for (const key of Reflect.ownKeys(methods)) {
    Object.defineProperty(target, key, { value: methods[key], writable: true, configurable: true });
  }
}

// deno_web's modules, which implement the same standards as Node's globals.

declare module "ext:deno_web/00_url.js" {
  export { URL, URLSearchParams } from "node:url";
}
declare module "ext:deno_web/01_broadcast_channel.js" {
  export const BroadcastChannel: typeof globalThis.BroadcastChannel;
  export const refBroadcastChannel: symbol;
}
declare module "ext:deno_web/01_dom_exception.js" {
  export const DOMException: typeof globalThis.DOMException;
  export const QuotaExceededError: typeof globalThis.DOMException;
}
declare module "ext:deno_web/01_urlpattern.js" {
  export { URLPattern } from "node:url";
}
declare module "ext:deno_web/02_event.js" {
  export const CloseEvent: typeof globalThis.CloseEvent;
  export const CustomEvent: typeof globalThis.CustomEvent;
  export const ErrorEvent: typeof globalThis.ErrorEvent;
  export const Event: typeof globalThis.Event;
  export const EventTarget: typeof globalThis.EventTarget;
  export const MessageEvent: typeof globalThis.MessageEvent;
  export function saveGlobalThisReference(target: EventTarget): void;
}
declare module "ext:deno_web/03_abort_signal.js" {
  export const AbortController: typeof globalThis.AbortController;
  export const AbortSignal: typeof globalThis.AbortSignal;
}
declare module "ext:deno_web/06_streams.js" {
  export {
    ByteLengthQueuingStrategy,
    CountQueuingStrategy,
    ReadableByteStreamController,
    ReadableStream,
    ReadableStreamBYOBReader,
    ReadableStreamBYOBRequest,
    ReadableStreamDefaultController,
    ReadableStreamDefaultReader,
    TransformStream,
    TransformStreamDefaultController,
    WritableStream,
    WritableStreamDefaultController,
    WritableStreamDefaultWriter,
  } from "node:stream/web";
}
declare module "ext:deno_web/08_text_encoding.js" {
  export { TextDecoderStream, TextEncoderStream } from "node:stream/web";
  export { TextDecoder, TextEncoder } from "node:util";
}
declare module "ext:deno_web/09_file.js" {
  export { Blob, File } from "node:buffer";
}
declare module "ext:deno_web/13_message_port.js" {
  export const MessagePortIdSymbol: symbol;
  export const nodeWorkerThreadCloseCb: symbol;
  export const refMessagePort: symbol;
  export function deserializeJsMessageData(data: object): [message: unknown, transferred: unknown[]];
  export { MessageChannel, MessagePort } from "node:worker_threads";
  export const structuredClone: typeof globalThis.structuredClone;
}
declare module "ext:deno_web/15_performance.js" {
  export {
    PerformanceEntry,
    PerformanceMark,
    PerformanceMeasure,
    PerformanceObserver,
    PerformanceObserverEntryList,
    performance,
  } from "node:perf_hooks";
  export const Performance: typeof globalThis.Performance;
  export function setTimeOrigin(): void;
}

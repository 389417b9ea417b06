// The web's standard classes. Each export is also a global.

export { URL, URLSearchParams } from "ext:deno_web/00_url.js";
export { BroadcastChannel } from "ext:deno_web/01_broadcast_channel.js";
export { DOMException, QuotaExceededError } from "ext:deno_web/01_dom_exception.js";
export { URLPattern } from "ext:deno_web/01_urlpattern.js";
export { CloseEvent, CustomEvent, ErrorEvent, Event, EventTarget, MessageEvent } from "ext:deno_web/02_event.js";
export { AbortController, AbortSignal } from "ext:deno_web/03_abort_signal.js";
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
} from "ext:deno_web/06_streams.js";
export { TextDecoder, TextDecoderStream, TextEncoder, TextEncoderStream } from "ext:deno_web/08_text_encoding.js";
export { Blob, File } from "ext:deno_web/09_file.js";
export { MessageChannel, MessagePort, structuredClone } from "ext:deno_web/13_message_port.js";
export {
  Performance,
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  PerformanceObserver,
  PerformanceObserverEntryList,
  performance,
} from "ext:deno_web/15_performance.js";

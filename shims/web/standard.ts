// The web's standard classes. Each export is also a global.

import * as url from "ext:deno_web/00_url.js";
import * as streams from "ext:deno_web/06_streams.js";
import * as text from "ext:deno_web/08_text_encoding.js";
import * as file from "ext:deno_web/09_file.js";
import { restateMembers, restatingConstructor } from "./node-errors.ts";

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
export { TextDecoderStream, TextEncoder, TextEncoderStream } from "ext:deno_web/08_text_encoding.js";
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

export const URL = restatingConstructor(url.URL);
export const URLSearchParams = restatingConstructor(url.URLSearchParams);
export const TextDecoder = restatingConstructor(text.TextDecoder);
export const Blob = restatingConstructor(file.Blob);
export const File = restatingConstructor(file.File);
export type URL = url.URL;
export type URLSearchParams = url.URLSearchParams;
export type TextDecoder = text.TextDecoder;
export type Blob = file.Blob;
export type File = file.File;

Object.setPrototypeOf(File, Blob);
restateMembers(URL, "canParse parse revokeObjectURL");
restateMembers(URL.prototype, "href");
restateMembers(URLSearchParams.prototype, "append delete get getAll has set");
restateMembers(TextDecoder.prototype, "decode");
restateMembers(streams.ReadableStream.prototype, "cancel getReader pipeThrough tee");
restateMembers(streams.ReadableStreamDefaultController.prototype, "close enqueue");
restateMembers(streams.WritableStream.prototype, "getWriter");

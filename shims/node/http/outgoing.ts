// Names with an underscore are Node's own, which packages read, set and wrap.
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { Stream } from "../stream/index.ts";
import { isUint8Array } from "../util/types.ts";
import { adopting } from "./callable.ts";
import { invalidCharacter, writeAfterEnd } from "./errors.ts";
import { type Field, type Fields, renderHead, validated, valuesOf } from "./head.ts";
import { HEADERS, headerMethods, storedFields } from "./outgoing-headers.ts";
import type { HttpSocket } from "./socket.ts";
import { hasInvalidCharacter, type Validation, validateHeaderName } from "./validation.ts";

export type Callback = (error?: Error | null) => void;
type Data = string | Uint8Array;
type Encoding = BufferEncoding | null | undefined;

interface Write {
  data: Data;
  encoding?: Encoding;
  callback?: Callback | null;
}

export interface OutgoingOptions {
  highWaterMark?: number;
  rejectNonStandardBodyWrites?: boolean;
}

export const FLOW = Symbol("flow");

class Flow {
  socket: HttpSocket | null = null;
  corks = 0;
  /** Written while corked, to go out as one chunk. */
  held: Write[] = [];
  heldBytes = 0;
  bodyBytes = 0;
  needsDrain = false;
  error: Error | null | undefined = null;
  highWaterMark: number;
  rejectsBody: boolean;

  constructor(options?: OutgoingOptions) {
    this.highWaterMark = options?.highWaterMark ?? Stream.getDefaultHighWaterMark(false);
    this.rejectsBody = options?.rejectNonStandardBodyWrites ?? false;
  }
}

const CRLF = Buffer.from("\r\n");
const ENCODED_FILE_NAME = /^content-disposition:.*[\x80-\xff]/im;
const ignore = () => {};

const sizeOf = (data: Data, encoding: Encoding) =>
  typeof data === "string" ? Buffer.byteLength(data, encoding ?? undefined) : data.byteLength;

type HeaderMethods = typeof headerMethods;
const Base = adopting(Stream) as unknown as new () => Stream & HeaderMethods;

export class OutgoingMessage extends Base {
  /** What waits for the socket to be this message's. */
  outputData: Write[] = [];
  outputSize = 0;
  writable = true;
  destroyed = false;
  /** Whether the connection closes after this message. */
  _last = false;
  chunkedEncoding = false;
  shouldKeepAlive = true;
  maxRequestsOnConnectionReached = false;
  _defaultKeepAlive = true;
  useChunkedEncodingByDefault = true;
  sendDate = false;
  _removedConnection = false;
  _removedContLen = false;
  _removedTE = false;
  strictContentLength = false;
  _contentLength: number | null = null;
  _hasBody = true;
  _trailer = "";
  finished = false;
  _headerSent = false;
  _closed = false;
  _header: string | null = null;
  _keepAliveTimeout = 0;
  _onPendingData: (change: number) => void = ignore;
  declare _maxRequestsPerSocket?: number | null;
  declare _uniqueHeaders?: ReadonlySet<string>;
  declare statusCode?: number;
  declare agent?: unknown;
  [HEADERS]: Record<string, Field> | null = null;
  [FLOW]: Flow;

  constructor(options?: OutgoingOptions) {
    super();
    this[FLOW] = new Flow(options);
  }

  get socket(): HttpSocket | null {
    return this[FLOW]?.socket;
  }

  set socket(socket) {
    // Mocks inherit from this class without calling its constructor.
    this[FLOW] ??= new Flow();
    const flow = this[FLOW];
    for (let count = 0; count < flow.corks; count++) {
      socket?.cork();
      flow.socket?.uncork();
    }
    flow.socket = socket;
  }

  get connection(): HttpSocket | null {
    return this.socket;
  }

  set connection(socket) {
    this.socket = socket;
  }

  get errored(): Error | null | undefined {
    return this[FLOW]?.error;
  }

  get closed(): boolean {
    return this._closed;
  }

  get headersSent(): boolean {
    return Boolean(this._header);
  }

  get writableEnded(): boolean {
    return this.finished;
  }

  get writableFinished(): boolean {
    return this.finished && this.outputSize === 0 && !this.socket?.writableLength;
  }

  get writableObjectMode(): boolean {
    return false;
  }

  get writableLength(): number {
    return this.outputSize + this[FLOW]?.heldBytes + (this.socket?.writableLength ?? 0);
  }

  get writableHighWaterMark(): number {
    return this.socket?.writableHighWaterMark ?? this[FLOW]?.highWaterMark;
  }

  get writableCorked(): number {
    return this[FLOW]?.corks;
  }

  get writableNeedDrain(): boolean {
    return !this.destroyed && !this.finished && this[FLOW]?.needsDrain;
  }

  cork(): void {
    this[FLOW].corks++;
    this.socket?.cork();
  }

  uncork(): void {
    const flow = this[FLOW];
    if (flow.corks > 0) flow.corks--;
    const releases = flow.corks === 0 && flow.held.length > 0;
    const hasRoom = releases && sendHeld(this);
    this.socket?.uncork();
    if (hasRoom) emitDrain(this);
  }

  setTimeout(milliseconds: number, callback?: () => void): this {
    if (callback) this.on("timeout", callback);
    if (this.socket) this.socket.setTimeout(milliseconds);
    else this.once("socket", (socket) => socket.setTimeout(milliseconds));
    return this;
  }

  destroy(error?: Error): this {
    if (this.destroyed) return this;
    this.destroyed = true;
    this[FLOW].error = error;
    if (this.socket) this.socket.destroy(error);
    else nextTick(emitClose, this);
    return this;
  }

  write(chunk: Data, encoding?: Encoding | Callback, callback?: Callback): boolean {
    const hasRoom =
      typeof encoding === "function"
        ? writeBody(this, chunk, null, encoding)
        : writeBody(this, chunk, encoding, callback);
    if (!hasRoom) this[FLOW].needsDrain = true;
    return hasRoom;
  }

  end(chunk?: Data | Callback | null, encoding?: Encoding | Callback, callback?: Callback): this {
    if (typeof chunk === "function") finish(this, null, null, chunk);
    else if (typeof encoding === "function") finish(this, chunk, null, encoding);
    else finish(this, chunk, encoding, callback);
    return this;
  }

  addTrailers(trailers: Fields): void {
    this._trailer = "";
    for (const field of (Array.isArray(trailers) ? trailers : Object.entries(trailers)) as Field[]) {
      validateHeaderName(field[0], "Trailer name");
      for (const value of valuesOf(field, this._uniqueHeaders)) {
        if (hasInvalidCharacter(value, this._validation())) throw invalidCharacter("trailer content", field[0]);
        this._trailer += `${field[0]}: ${value}\r\n`;
      }
    }
  }

  flushHeaders(): void {
    if (!this._header) this._implicitHeader();
    this._send("", "latin1");
  }

  override pipe<T>(): T {
    this.emit("error", nodeError(Error, "ERR_STREAM_CANNOT_PIPE", "Cannot pipe, not readable"));
    return undefined as T;
  }

  [Symbol.for("nodejs.rejection")](error: Error): void {
    this.destroy(error);
  }

  _validation(): Validation {
    return "strict";
  }

  _implicitHeader(): void {
    throw nodeError(Error, "ERR_METHOD_NOT_IMPLEMENTED", "The _implicitHeader() method is not implemented");
  }

  _storeHeader(firstLine: string, fields?: Fields | Record<string, Field> | null): void {
    const pairs = fields === this[HEADERS] ? storedFields(this) : validated(this, fields as Fields);
    this._header = renderHead(this, firstLine, pairs);
    this._headerSent = false;
    // The peer must see the expectation before any body is written.
    if (pairs.some(([name]) => name.toLowerCase() === "expect")) this._send("", "latin1");
  }

  /** Writes bytes, after the head if that has not gone yet. */
  _send(data: Data, encoding?: Encoding, callback?: Callback | null): boolean {
    if (this._headerSent || this._header === null) return this._writeRaw(data, encoding, callback);
    this._headerSent = true;
    // As in Node, the head takes on the encoding of a text that it leaves with, unless that would spoil a file name.
    const joins = encoding === "latin1" || ((encoding || "utf8") === "utf8" && !ENCODED_FILE_NAME.test(this._header));
    if (joins && typeof data === "string") return this._writeRaw(this._header + data, encoding, callback);
    enqueue(this, { data: this._header, encoding: "latin1", callback: null });
    return this._writeRaw(data, encoding, callback);
  }

  _writeRaw(data: Data, encoding?: Encoding | Callback, callback?: Callback | null): boolean {
    if (typeof encoding === "function") return this._writeRaw(data, null, encoding);
    const { socket } = this;
    if (socket?.destroyed) return false;
    if (socket?._httpMessage !== this || !socket.writable) return enqueue(this, { data, encoding, callback });
    this._flushOutput(socket);
    return socket.write(data, encoding as BufferEncoding, callback as Callback);
  }

  /** Called when the socket has become this message's. */
  _flush(): void {
    if (!this.socket?.writable) return;
    const hasRoom = this._flushOutput(this.socket);
    if (this.finished) this._finish();
    else if (hasRoom) emitDrain(this);
  }

  _flushOutput(socket: HttpSocket): boolean | undefined {
    const { outputData, outputSize } = this;
    if (outputData.length === 0) return undefined;
    this.outputData = [];
    this.outputSize = 0;
    let hasRoom = true;
    socket.cork();
    for (const { data, encoding, callback } of outputData) {
      hasRoom = socket.write(data, encoding as BufferEncoding, callback as Callback);
    }
    socket.uncork();
    this._onPendingData(-outputSize);
    return hasRoom;
  }

  _finish(): void {
    this.emit("prefinish");
  }
}
Object.assign(OutgoingMessage.prototype, headerMethods);

export function emitDrain(message: OutgoingMessage): void {
  if (message.finished || !message[FLOW].needsDrain) return;
  message[FLOW].needsDrain = false;
  message.emit("drain");
}

export function emitClose(message: OutgoingMessage): void {
  if (message._closed) return;
  message.destroyed = message._closed = true;
  message.emit("close");
}

function enqueue(message: OutgoingMessage, write: Write): boolean {
  message.outputData.push(write);
  message.outputSize += write.data.length;
  message._onPendingData(write.data.length);
  return message.outputSize < message[FLOW].highWaterMark;
}

function sendChunk(message: OutgoingMessage, writes: Write[], size: number): boolean {
  message._send(size.toString(16), "latin1");
  message._send(CRLF);
  for (const { data, encoding } of writes) message._send(data, encoding);
  return message._send(CRLF, null, (error) => {
    for (const { callback } of writes) callback?.(error);
  });
}

function sendHeld(message: OutgoingMessage): boolean {
  const flow = message[FLOW];
  const size = flow.heldBytes;
  flow.heldBytes = 0;
  return sendChunk(message, flow.held.splice(0), size);
}

function refuseWrite(message: OutgoingMessage, error: Error, callback: Callback): false {
  const wasDestroyed = message.destroyed;
  nextTick(() => {
    callback(error);
    if (!wasDestroyed && !message._closed) message.emit("error", error);
  });
  return false;
}

function checkLength(message: OutgoingMessage, size: number, isLast: boolean): void {
  if (!message.strictContentLength) return;
  const total = message[FLOW].bodyBytes + size;
  const stated = message._contentLength ?? Number(message.getHeader("content-length"));
  const isBound = message._hasBody && !message._removedContLen && !message.chunkedEncoding;
  if (isBound && !message.hasHeader("transfer-encoding") && (total > stated || (isLast && total < stated))) {
    const text = `Response body's content-length of ${total} byte(s) does not match the content-length of ${stated} byte(s) set in header`;
    throw nodeError(Error, "ERR_HTTP_CONTENT_LENGTH_MISMATCH", text);
  }
  message[FLOW].bodyBytes = total;
}

function validateChunk(data: unknown): void {
  if (data === null) throw nodeError(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream");
  if (typeof data !== "string" && !isUint8Array(data)) {
    throw invalidArgType("chunk", ["string", "Buffer", "Uint8Array"], data);
  }
}

function writeBody(message: OutgoingMessage, data: Data, encoding: Encoding, then: unknown, isLast = false): boolean {
  const callback = typeof then === "function" ? (then as Callback) : ignore;
  validateChunk(data);
  if (message.finished) return refuseWrite(message, writeAfterEnd(), callback);
  if (message.destroyed) {
    const error = nodeError(Error, "ERR_STREAM_DESTROYED", "Cannot call write after a stream was destroyed");
    return refuseWrite(message, error, callback);
  }
  const size = sizeOf(data, encoding);
  checkLength(message, size, isLast);
  if (!message._header) {
    if (isLast) message._contentLength = size;
    message._implicitHeader();
  }
  const flow = message[FLOW];
  if (!message._hasBody) {
    if (flow.rejectsBody) {
      const text = "Adding content for this request method or response status is not allowed.";
      throw nodeError(Error, "ERR_HTTP_BODY_NOT_ALLOWED", text);
    }
    nextTick(callback);
    return true;
  }
  const { socket } = message;
  if (socket && !socket.writableCorked) {
    // What is written in one tick leaves in one packet.
    socket.cork();
    nextTick(() => socket.uncork());
  }
  if (!message.chunkedEncoding || size === 0) return message._send(data, encoding, callback);
  if (flow.corks === 0 || !message._headerSent) return sendChunk(message, [{ data, encoding, callback }], size);
  flow.held.push({ data, encoding, callback });
  flow.heldBytes += size;
  return flow.heldBytes < flow.highWaterMark;
}

function finishAgain(message: OutgoingMessage, data: Data | null | undefined, callback: Callback = ignore): void {
  if (data) refuseWrite(message, writeAfterEnd(), callback);
  else if (!message.writableFinished) message.on("finish", callback);
  else callback(nodeError(Error, "ERR_STREAM_ALREADY_FINISHED", "Cannot call end after a stream was finished"));
}

function finish(message: OutgoingMessage, data: Data | null | undefined, encoding: Encoding, then: unknown): void {
  const callback = typeof then === "function" ? (then as Callback) : undefined;
  if (message.finished) {
    finishAgain(message, data, callback);
    return;
  }
  if (data) {
    writeBody(message, data, encoding, undefined, true);
  } else if (!message._header) {
    message._contentLength = 0;
    message._implicitHeader();
  }
  checkLength(message, 0, true);
  if (callback) message.once("finish", callback);
  const { socket } = message;
  socket?.cork();
  if (message[FLOW].held.length > 0) sendHeld(message);
  const tail = message._hasBody && message.chunkedEncoding ? `0\r\n${message._trailer}\r\n` : "";
  message._send(tail, "latin1", (error) => {
    if (!error || !message.agent) message.emit("finish");
  });
  message[FLOW].corks = 0;
  message.finished = true;
  for (let corks = socket?.writableCorked ?? 0; corks > 0; corks--) socket?.uncork();
  if (message.outputData.length === 0 && socket?._httpMessage === message) message._finish();
}

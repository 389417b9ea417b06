import type { IncomingHttpHeaders } from "node:http";
import { nextTick } from "../../runtime/loop.ts";
import { AbortController } from "../../web/standard.ts";
import { finished, Readable } from "../stream/index.ts";
import { adopting } from "./callable.ts";
import { unlessPrematureClose } from "./errors.ts";
import type { Head } from "./parser/index.ts";
import type { HttpSocket } from "./socket.ts";

type Distinct = Record<string, string[]>;

/** Of these fields, only the first counts. */
const SINGLE_FIELDS = new Set(
  `age authorization content-length content-type etag expires from host if-modified-since if-unmodified-since
  last-modified location max-forwards proxy-authorization referer retry-after server user-agent`.split(/\s+/),
);
const DEFAULT_MAX_HEADERS = 1000;

const VIEWS = Symbol("views");
const ABORTER = Symbol("aborter");

interface Views {
  headers?: IncomingHttpHeaders;
  trailers?: IncomingHttpHeaders;
  headersDistinct?: Distinct;
  trailersDistinct?: Distinct;
}

/** Mocks and frameworks make messages that no constructor has seen. */
function viewsOf(message: IncomingMessage): Views {
  if (!Object.hasOwn(message, VIEWS)) message[VIEWS] = { ...message[VIEWS] };
  return message[VIEWS];
}

function joined(message: IncomingMessage, raw: string[] = []): IncomingHttpHeaders {
  const fields = {};
  for (let index = 0; index < raw.length; index += 2) message._addHeaderLine(raw[index], raw[index + 1], fields);
  return fields;
}

function distinct(raw: string[] = []): Distinct {
  const fields: Distinct = Object.create(null);
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index].toLowerCase();
    fields[name] ??= [];
    fields[name].push(raw[index + 1]);
  }
  return fields;
}

function resumeSocket(socket: HttpSocket | null): void {
  if (socket?.readable && !socket._paused) socket.resume();
}

export class IncomingMessage extends adopting(Readable) {
  socket: HttpSocket | null;
  httpVersionMajor: number | null = null;
  httpVersionMinor: number | null = null;
  httpVersion: string | null = null;
  complete = false;
  rawHeaders: string[] = [];
  rawTrailers: string[] = [];
  joinDuplicateHeaders: boolean | undefined = false;
  aborted = false;
  upgrade: boolean | null = null;
  url = "";
  method: string | null = null;
  statusCode: number | null = null;
  statusMessage: string | null = null;
  client: HttpSocket | null;
  _consuming = false;
  _dumped = false;
  declare _readableState: Record<string, unknown>;
  [VIEWS]: Views = {};
  declare [ABORTER]?: AbortController;

  constructor(socket: HttpSocket) {
    super(socket ? { highWaterMark: socket.readableHighWaterMark } : undefined);
    this.socket = socket;
    this.client = socket;
    // Keeps the stream from reading ahead, so that `_read` means that somebody wants the body.
    this._readableState.readingMore = true;
  }

  get connection(): HttpSocket | null {
    return this.socket;
  }

  set connection(socket) {
    this.socket = socket;
  }

  get headers(): IncomingHttpHeaders {
    const views = viewsOf(this);
    views.headers ??= joined(this, this.rawHeaders);
    return views.headers;
  }

  set headers(fields) {
    viewsOf(this).headers = fields;
  }

  get headersDistinct(): Distinct {
    const views = viewsOf(this);
    views.headersDistinct ??= distinct(this.rawHeaders);
    return views.headersDistinct;
  }

  set headersDistinct(fields) {
    viewsOf(this).headersDistinct = fields;
  }

  get trailers(): IncomingHttpHeaders {
    const views = viewsOf(this);
    views.trailers ??= joined(this, this.rawTrailers);
    return views.trailers;
  }

  set trailers(fields) {
    viewsOf(this).trailers = fields;
  }

  get trailersDistinct(): Distinct {
    const views = viewsOf(this);
    views.trailersDistinct ??= distinct(this.rawTrailers);
    return views.trailersDistinct;
  }

  set trailersDistinct(fields) {
    viewsOf(this).trailersDistinct = fields;
  }

  get signal(): AbortSignal {
    return aborterOf(this).signal;
  }

  setTimeout(milliseconds: number, callback?: () => void): this {
    if (callback) this.on("timeout", callback);
    this.socket?.setTimeout(milliseconds);
    return this;
  }

  override _read(): void {
    if (!this._consuming) this._readableState.readingMore = false;
    this._consuming = true;
    resumeSocket(this.socket);
  }

  override _destroy(error: Error | null, callback: (error?: Error | null) => void): void {
    if (!this.readableEnded || !this.complete) {
      this.aborted = true;
      this.emit("aborted");
      abortSignalOf(this);
    }
    // Old code does not listen for errors here, and must not crash when a peer leaves.
    const report = (cause: Error | null) => callback(this.listenerCount("error") > 0 ? cause : null);
    if (!this.aborted || !this.socket || this.socket.destroyed) {
      nextTick(report, error);
      return;
    }
    this.socket.destroy(error ?? undefined);
    const stopWaiting = finished(this.socket, (failure) => {
      stopWaiting();
      nextTick(report, unlessPrematureClose(failure) ?? error);
    });
  }

  _addHeaderLines(raw: string[] | undefined, count = raw?.length): void {
    if (!raw?.length) return;
    const views = viewsOf(this);
    if (this.complete) {
      this.rawTrailers = raw.slice(0, count);
      views.trailers = views.trailersDistinct = undefined;
    } else {
      this.rawHeaders = raw.slice(0, count);
      views.headers = views.headersDistinct = undefined;
    }
  }

  _addHeaderLine(field: string, value: string, fields: IncomingHttpHeaders): void {
    const name = field.toLowerCase();
    const earlier = fields[name];
    if (name === "set-cookie") {
      fields[name] ??= [];
      fields[name].push(value);
    } else if (typeof earlier !== "string") {
      fields[name] = value;
    } else if (this.joinDuplicateHeaders || !SINGLE_FIELDS.has(name)) {
      fields[name] = `${earlier}${name === "cookie" ? "; " : ", "}${value}`;
    }
  }

  /** Throws away the body, so that the connection can go on. */
  _dump(): void {
    if (this._dumped) return;
    this._dumped = true;
    this.removeAllListeners("data");
    this.resume();
  }

  /** Skips the whole life of a stream that is known to be empty. */
  _dumpAndCloseReadable(): void {
    this._dumped = true;
    const over = { ended: true, endEmitted: true, destroyed: true, closed: true, closeEmitted: true };
    Object.assign(this._readableState, over);
  }
}

const cutShort = new WeakSet<IncomingMessage>();

function aborterOf(message: IncomingMessage): AbortController {
  message[ABORTER] ??= new AbortController();
  if (cutShort.has(message)) message[ABORTER].abort();
  return message[ABORTER];
}

export function abortSignalOf(message: IncomingMessage): void {
  cutShort.add(message);
  message[ABORTER]?.abort();
}

export function receiveHead(
  message: IncomingMessage,
  head: Head,
  options: { maxHeadersCount: number | null; joinDuplicateHeaders?: boolean },
): void {
  message.httpVersionMajor = head.major;
  message.httpVersionMinor = head.minor;
  message.httpVersion = `${head.major}.${head.minor}`;
  message.joinDuplicateHeaders = options.joinDuplicateHeaders;
  message.upgrade = head.upgrade;
  message.url = head.url ?? "";
  message.method = head.method ?? null;
  message.statusCode = head.statusCode ?? null;
  message.statusMessage = head.statusMessage ?? null;
  const limit = options.maxHeadersCount ?? DEFAULT_MAX_HEADERS;
  message._addHeaderLines(head.rawHeaders, limit > 0 ? limit * 2 : undefined);
}

export function receiveBody(message: IncomingMessage, chunk: Buffer): void {
  if (!message._dumped && !message.push(chunk)) message.socket?.pause();
}

export function receiveEnd(message: IncomingMessage, rawTrailers: string[]): void {
  message.complete = true;
  message._addHeaderLines(rawTrailers);
  message.push(null);
  resumeSocket(message.socket);
}

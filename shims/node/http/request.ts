import { AbortError, nodeError } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { trackHttpRequest } from "../../runtime/pending.ts";
import { AsyncResource } from "../async_hooks.ts";
import { Buffer } from "../buffer/index.ts";
import { addAbortListener } from "../events/index.ts";
import net from "../net/index.ts";
import { finished } from "../stream/index.ts";
import { type Agent, defaults, obtainSocket } from "./agent.ts";
import { ClientExchange } from "./client-exchange.ts";
import { diagnostics } from "./diagnostics.ts";
import { connectionReset, headersSent, unlessPrematureClose } from "./errors.ts";
import { type Fields, toPairs, uniqueHeaderSet } from "./head.ts";
import type { IncomingMessage } from "./incoming.ts";
import { emitClose, FLOW, OutgoingMessage } from "./outgoing.ts";
import { HEADERS } from "./outgoing-headers.ts";
import { addressToProxy } from "./proxy.ts";
import * as read from "./request-options.ts";
import type { HttpSocket } from "./socket.ts";
import { parsingOptions, type Validation, validationOf } from "./validation.ts";

const USUALLY_BODILESS = new Set(["GET", "HEAD", "DELETE", "OPTIONS", "TRACE", "CONNECT"]);
const PATH = Symbol("path");
const CONTEXT = Symbol("context");

export class ClientRequest extends OutgoingMessage {
  declare agent: Agent | undefined;
  declare timeout: number | undefined;
  declare maxHeaderSize: number | undefined;
  declare insecureHTTPParser: boolean | undefined;
  declare httpValidation: Validation | undefined;
  declare joinDuplicateHeaders: boolean | undefined;
  socketPath: string | undefined;
  method: string;
  host: string;
  protocol: string;
  res: IncomingMessage | null = null;
  aborted = false;
  timeoutCb: (() => void) | null = null;
  upgradeOrConnect = false;
  parser: object | null = null;
  maxHeadersCount: number | null = null;
  reusedSocket = false;
  [PATH] = "/";
  [CONTEXT] = new AsyncResource("HTTPCLIENTREQUEST");

  constructor(...args: unknown[]) {
    super();
    const [{ signal, ...options }, listener] = read.readArguments(args);
    const fallback = options._defaultAgent ?? defaults.agent;
    const agent = read.chooseAgent(options, fallback);
    this.agent = agent;
    this.path = options.path || "/";
    this.protocol = options.protocol || fallback.protocol;
    const expected = agent?.protocol || fallback.protocol;
    if (this.protocol !== expected) {
      const message = `Protocol "${this.protocol}" not supported. Expected "${expected}"`;
      throw nodeError(TypeError, "ERR_INVALID_PROTOCOL", message);
    }
    const defaultPort = options.defaultPort || agent?.defaultPort;
    options.port ||= defaultPort || 80;
    this.host = options.host = read.hostOf(options);
    this.socketPath = options.socketPath;
    this.method = read.methodOf(options);
    if (options.timeout !== undefined) this.timeout = read.timeoutOf(options.timeout, "timeout");
    Object.assign(this, parsingOptions(options));
    this.useChunkedEncodingByDefault = !USUALLY_BODILESS.has(this.method);
    this.shouldKeepAlive = Boolean(agent && (agent.keepAlive || Number.isFinite(agent.maxSockets)));
    this._last = !this.shouldKeepAlive;
    this._uniqueHeaders = uniqueHeaderSet(options.uniqueHeaders);
    if (listener) this.once("response", listener);
    writeHeaders(this, options, Number(options.port) === Number(defaultPort));
    if (signal) abortWith(this, signal);
    if (agent) agent.addRequest(this, options);
    else connectWithoutAgent(this, options);
    trackHttpRequest(this as never);
    diagnostics.requestCreated.publish({ request: this });
  }

  get path(): string {
    return this[PATH];
  }

  set path(path) {
    read.validatePath(path);
    this[PATH] = path;
  }

  abort(): void {
    if (!this.aborted) nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  override destroy(error?: Error): this {
    if (this.destroyed) return this;
    this.destroyed = true;
    this[FLOW].error = error;
    this.res?._dump();
    // Without a socket, the end is reported when the agent brings one.
    this.socket?.destroy(error);
    return this;
  }

  /** How an agent hands over a socket, or says why there is none. */
  onSocket(socket: HttpSocket | undefined, error?: Error): void {
    let failure = error;
    const noteFailure = (cause: Error) => {
      failure ??= cause;
    };
    socket?.on("error", noteFailure);
    const proceed = () => {
      socket?.removeListener("error", noteFailure);
      if (socket && !failure && !this.destroyed) start(this, socket);
      else abandon(this, socket, failure);
    };
    this[CONTEXT].runInAsyncScope(() => nextTick(proceed));
  }

  override setTimeout(milliseconds: number, callback?: () => void): this {
    if (this.res?.readableEnded) return this;
    const timeout = read.timeoutOf(milliseconds, "msecs");
    forwardTimeout(this);
    if (callback) this.once("timeout", callback);
    whenConnected(this, (socket) => socket.setTimeout(timeout));
    return this;
  }

  clearTimeout(callback?: () => void): void {
    this.setTimeout(0, callback);
  }

  setNoDelay(noDelay?: boolean): void {
    whenConnected(this, (socket) => socket.setNoDelay(noDelay));
  }

  setSocketKeepAlive(enable?: boolean, initialDelay?: number): void {
    whenConnected(this, (socket) => socket.setKeepAlive(enable, initialDelay));
  }

  override _implicitHeader(): void {
    if (this._header) throw headersSent("render");
    this._storeHeader(firstLine(this), this[HEADERS]);
  }

  override _finish(): void {
    super._finish();
    diagnostics.requestSent.publish({ request: this });
  }

  override _validation(): Validation {
    return validationOf(this);
  }
}

const firstLine = ({ method, path }: ClientRequest) => `${method} ${path} HTTP/1.1\r\n`;

function writeHeaders(request: ClientRequest, options: read.RequestOptions, hasDefaultPort: boolean): void {
  const { headers, auth, setDefaultHeaders = true, setHost = setDefaultHeaders } = options;
  if (!setDefaultHeaders) request._removedConnection = request._removedContLen = request._removedTE = true;
  const authority = read.bracketed(request.host) + (hasDefaultPort ? "" : `:${options.port}`);
  const proxyFields = addressToProxy(request, options, authority);
  if (Array.isArray(headers)) {
    const extra: unknown[] = Array.isArray(headers[0]) ? proxyFields : proxyFields.flat();
    request._storeHeader(firstLine(request), [...headers, ...extra] as Fields);
    return;
  }
  for (const [name, value] of [...toPairs(headers), ...proxyFields]) request.setHeader(name, value);
  const host = request.getHeader("host");
  if (host) validateString(host, "options.headers.host");
  else if (setHost) request.setHeader("Host", authority);
  if (auth && !request.getHeader("authorization")) {
    request.setHeader("Authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
  }
  if (request.getHeader("expect")) request._implicitHeader();
}

function abortWith(request: ClientRequest, signal: AbortSignal): void {
  const abort = () => request.destroy(new AbortError(undefined, { cause: signal.reason }));
  if (signal.aborted) abort();
  else request.once("close", addAbortListener(signal, abort)[Symbol.dispose]);
}

function connectWithoutAgent(request: ClientRequest, options: read.RequestOptions): void {
  const connect = options.createConnection ?? net.createConnection;
  const target = { ...options, path: options.socketPath };
  obtainSocket(
    (callback) => {
      try {
        return Reflect.apply(connect, options, [target, callback]);
      } catch (error) {
        return callback(error as Error);
      }
    },
    (error, socket) => request.onSocket(socket, error ?? undefined),
  );
}

function whenSocket(request: ClientRequest, action: (socket: HttpSocket) => void): void {
  if (request.socket) action(request.socket);
  else request.once("socket", action);
}

function whenConnected(request: ClientRequest, action: (socket: HttpSocket) => void): void {
  whenSocket(request, (socket) => {
    if (socket.connecting) socket.once("connect", () => action(socket));
    else action(socket);
  });
}

function forwardTimeout(request: ClientRequest): void {
  if (request.timeoutCb) return;
  const forward = () => request.emit("timeout");
  request.timeoutCb = forward;
  whenSocket(request, (socket) => socket.once("timeout", forward));
}

function start(request: ClientRequest, socket: HttpSocket): void {
  new ClientExchange(request, socket, request[CONTEXT]);
  if (request.timeout !== undefined || request.agent?.options?.timeout) forwardTimeout(request);
  request.emit("socket", socket);
  request._flush();
}

/** Ends a request that never came to use a socket. */
function abandon(request: ClientRequest, socket: HttpSocket | undefined, failure: Error | undefined): void {
  request.destroyed = true;
  const cause = failure ?? request.errored ?? undefined;
  const report = (error: Error | undefined) => {
    if (error || !request.aborted) request.emit("error", error ?? connectionReset("socket hang up"));
    emitClose(request);
  };
  if (socket && (failure || !request.agent || socket.destroyed)) {
    finished(socket.destroy(cause), (error) => report(unlessPrematureClose(error) ?? cause));
    return;
  }
  socket?.emit("free");
  report(cause);
}

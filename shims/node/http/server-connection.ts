// One client's connection: reads its requests, and lets their responses use the socket in turn.
import { nodeError } from "../../internal/errors.ts";
import { nextTick, now } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import type { EventEmitter } from "../events/index.ts";
import { STATUS_CODES } from "./constants.ts";
import { diagnostics } from "./diagnostics.ts";
import { connectionReset } from "./errors.ts";
import { abortSignalOf, type IncomingMessage, receiveBody, receiveEnd, receiveHead } from "./incoming.ts";
import { emitClose, emitDrain } from "./outgoing.ts";
import { type Head, Parser, type Receiver } from "./parser/index.ts";
import type { ServerResponse } from "./response.ts";
import type { Server } from "./server.ts";
import type { Settings } from "./server-settings.ts";
import { closeGracefully, type HttpSocket, resetFlow } from "./socket.ts";
import { UpgradeStream } from "./upgrade-stream.ts";

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
}

const STATUS_FOR_ERROR: Record<string, number | undefined> = {
  ERR_HTTP_REQUEST_TIMEOUT: 408,
  HPE_CHUNK_EXTENSIONS_OVERFLOW: 413,
  HPE_HEADER_OVERFLOW: 431,
};

function refuseEncoding(): never {
  const message = "Changing the socket encoding is not allowed per RFC7230 Section 3.";
  throw nodeError(Error, "ERR_HTTP_SOCKET_ENCODING", message);
}

const hasBody = ({ headers }: IncomingMessage) => "content-length" in headers || "transfer-encoding" in headers;

export class ServerConnection implements Receiver {
  readonly socket: HttpSocket;
  /** The latest request. */
  incoming: IncomingMessage | null = null;
  readonly #server: Server;
  readonly #settings: Settings;
  readonly #parser: Parser;
  /** Those not yet answered. The first has the socket. */
  readonly #exchanges: Exchange[] = [];
  #queuedBytes = 0;
  #requestCount = 0;
  #isWaitingForReuse = false;
  #hasFailed = false;
  #upgradeStream: UpgradeStream | undefined;
  #progress: "unused" | "headers" | "body" | "idle" | "expired" = "unused";
  #startedAt = now();

  readonly #listeners = {
    data: (chunk: Buffer) => this.#read(chunk),
    end: () => this.#peerEnded(),
    error: (error: Error) => this.#socketFailed(error),
    close: () => this.#closed(),
    drain: () => this.#drained(),
    timeout: () => this.#timedOut(),
  };

  constructor(server: Server, settings: Settings, socket: HttpSocket) {
    this.socket = socket;
    this.#server = server;
    this.#settings = settings;
    this.#parser = new Parser("request", server, this);
    Object.assign(socket, { server, parser: this, _paused: false, setEncoding: refuseEncoding });
    if (server.timeout) socket.setTimeout?.(server.timeout);
    for (const [event, listener] of Object.entries(this.#listeners)) socket.on(event, listener);
    settings.connections.add(this);
  }

  get isIdle(): boolean {
    return (this.#progress === "idle" || this.#progress === "unused") && (this.socket._httpMessage?.finished ?? true);
  }

  enforceDeadlines(): void {
    if (this.#progress === "idle" || this.#progress === "expired") return;
    const { headersTimeout, requestTimeout } = this.#server;
    const exceeds = (limit: number) => limit > 0 && now() - this.#startedAt > limit;
    if (!exceeds(requestTimeout) && !(this.#progress !== "body" && exceeds(headersTimeout))) return;
    this.#progress = "expired";
    this.#fail(nodeError(Error, "ERR_HTTP_REQUEST_TIMEOUT", "Request timeout"));
  }

  onBegin(): void {
    this.#progress = "headers";
    this.#startedAt = now();
  }

  onInterrupted(): void {
    nextTick(() => this.#parser.isStopped || this.#read(Buffer.alloc(0)));
  }

  onHead(head: Head): void {
    const server = this.#server;
    this.#progress = "body";
    if (this.#isWaitingForReuse) this.socket.setTimeout(server.timeout || 0);
    this.#isWaitingForReuse = false;
    const request = new this.#settings.IncomingMessage(this.socket);
    this.incoming = request;
    receiveHead(request, head, server);
    request.upgrade &&= request.method === "CONNECT" || Boolean(server.shouldUpgradeCallback(request));
    if (request.upgrade) this.#parser.stopAfterMessage();
    else this.#dispatch(request, this.#createResponse(request, head.keepAlive));
  }

  onBody(chunk: Buffer): void {
    if (this.incoming) receiveBody(this.incoming, chunk);
  }

  onEnd(rawTrailers: string[]): void {
    this.#progress = "idle";
    if (this.incoming) receiveEnd(this.incoming, rawTrailers);
  }

  #read(chunk: Buffer): void {
    const error = this.#parser.execute(chunk);
    if (error) this.#fail(error);
    else if (this.incoming?.upgrade) this.#switchProtocol(this.incoming);
  }

  #switchProtocol(request: IncomingMessage): void {
    const { socket } = this;
    const event = request.method === "CONNECT" ? "connect" : "upgrade";
    if (this.#server.listenerCount(event) === 0 && !this.#upgradeStream) {
      socket.destroy();
    } else if (request.complete) {
      for (const [name, listener] of Object.entries(this.#listeners)) socket.removeListener(name, listener);
      Reflect.deleteProperty(socket, "setEncoding");
      this.#forget();
      resetFlow(socket);
      if (this.#upgradeStream) this.#upgradeStream.takeOver(this.#parser.rest());
      else this.#server.emit(event, request, socket, this.#parser.rest());
    } else if (!this.#upgradeStream) {
      socket.removeListener("error", this.#listeners.error);
      this.#upgradeStream = new UpgradeStream(socket);
      // Whoever reads only the new protocol must not be held up by the body.
      this.#upgradeStream.once("resume", () => request.readableFlowing === null && request.resume());
      this.#server.emit(event, request, this.#upgradeStream, Buffer.alloc(0));
    }
  }

  #createResponse(request: IncomingMessage, keepAlive: boolean): ServerResponse {
    const { socket } = this;
    const server = this.#server;
    if (socket.writableNeedDrain || this.#queuedBytes >= socket.writableHighWaterMark) {
      // A client that sends requests and reads no responses must not fill our memory.
      socket._paused = true;
      socket.pause();
    }
    const response = new this.#settings.ServerResponse(request, {
      highWaterMark: socket.writableHighWaterMark,
      rejectNonStandardBodyWrites: server.rejectNonStandardBodyWrites,
    });
    response.shouldKeepAlive = keepAlive;
    response._keepAliveTimeout = server.keepAliveTimeout;
    response._maxRequestsPerSocket = server.maxRequestsPerSocket;
    response._uniqueHeaders = this.#settings.uniqueHeaders;
    response._onPendingData = (change) => {
      this.#queuedBytes += change;
      if (change < 0) this.#resumeIfRoom();
    };
    if (this.#settings.optimizeEmptyRequests && !hasBody(request)) request._dumpAndCloseReadable();
    diagnostics.requestReceived.publish({ request, response, socket, server });
    this.#exchanges.push({ request, response });
    if (!socket._httpMessage) response.assignSocket(socket);
    response.on("finish", () => this.#answered(request, response));
    return response;
  }

  #dispatch(request: IncomingMessage, response: ServerResponse): void {
    const server = this.#server;
    if (request.httpVersion !== "1.1") {
      server.emit("request", request, response);
      return;
    }
    const { host, expect } = request.headers;
    const limit = server.maxRequestsPerSocket || Number.POSITIVE_INFINITY;
    response.maxRequestsOnConnectionReached = ++this.#requestCount >= limit;
    if (server.requireHostHeader && host === undefined) {
      response.writeHead(400, { Connection: "close" });
      response.end();
    } else if (this.#requestCount > limit) {
      server.emit("dropRequest", request, this.socket);
      response.writeHead(503);
      response.end();
    } else if (expect === undefined) {
      server.emit("request", request, response);
    } else if (/(?:^|\W)100-continue(?:$|\W)/i.test(expect)) {
      response._expect_continue = true;
      if (server.emit("checkContinue", request, response)) return;
      response.writeContinue();
      server.emit("request", request, response);
    } else if (!server.emit("checkExpectation", request, response)) {
      response.writeHead(417);
      response.end();
    }
  }

  #answered(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = this;
    diagnostics.responseSent.publish({ request, response, socket, server: this.#server });
    if (this.#exchanges[0]?.response === response) this.#exchanges.shift();
    if (!request._consuming && !request.readableDidRead) request._dump();
    response.detachSocket(socket);
    const letGo = () => {
      if (this.incoming === request && request.complete) this.incoming = null;
    };
    if (request.readableEnded) letGo();
    else request.once("end", letGo);
    nextTick(emitClose, response);
    const { keepAliveTimeout, keepAliveTimeoutBuffer } = this.#server;
    if (response._last) {
      closeGracefully(socket);
    } else if (this.#exchanges.length > 0) {
      this.#exchanges[0].response.assignSocket(socket);
    } else if (keepAliveTimeout > 0 && socket.parser && typeof socket.setTimeout === "function") {
      // Longer than announced, so that the client is the one to give up first.
      socket.setTimeout(keepAliveTimeout + (keepAliveTimeoutBuffer >= 0 ? keepAliveTimeoutBuffer : 1000));
      this.#isWaitingForReuse = true;
    }
  }

  #resumeIfRoom(): void {
    if (!this.socket._paused || this.#queuedBytes > this.socket.writableHighWaterMark) return;
    this.socket._paused = false;
    this.socket.resume();
  }

  #drained(): void {
    this.#resumeIfRoom();
    if (this.socket._httpMessage) emitDrain(this.socket._httpMessage);
  }

  #timedOut(): void {
    const { socket, incoming } = this;
    const emitters = [
      incoming?.complete ? null : incoming,
      socket._httpMessage,
      this.#server,
    ] as (EventEmitter | null)[];
    if (!emitters.map((emitter) => emitter?.emit("timeout", socket)).includes(true)) socket.destroy();
  }

  #peerEnded(): void {
    const error = this.#parser.finish();
    const last = this.#exchanges.at(-1);
    if (error) this.#fail(error);
    else if (last && this.#server.httpAllowHalfOpen) last.response._last = true;
    else this.socket.end();
  }

  #socketFailed(error: Error): void {
    if (!this.#hasFailed) this.#fail(error);
  }

  #fail(error: NodeJS.ErrnoException): void {
    const { socket } = this;
    this.#hasFailed = true;
    if (this.#server.emit("clientError", error, socket)) return;
    if (socket.writable && !socket._httpMessage?._headerSent) {
      const status = STATUS_FOR_ERROR[error.code ?? ""] ?? 400;
      socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n`);
    }
    socket.destroy(error);
  }

  #closed(): void {
    this.#parser.stop();
    for (const { request } of this.#exchanges.splice(0)) {
      request.destroy(connectionReset("aborted"));
      abortSignalOf(request);
    }
    if (this.#upgradeStream) this.incoming?.destroy(connectionReset("aborted"));
    this.#forget();
  }

  #forget(): void {
    this.#settings.connections.delete(this);
    this.socket.parser = null;
    this.incoming = null;
  }
}

// A request's use of a socket: reads the response, reports what goes wrong, and hands the socket back.
import { nextTick } from "../../runtime/loop.ts";
import type { AsyncResource } from "../async_hooks.ts";
import { Buffer } from "../buffer/index.ts";
import { diagnostics } from "./diagnostics.ts";
import { connectionReset } from "./errors.ts";
import { IncomingMessage, receiveBody, receiveEnd, receiveHead } from "./incoming.ts";
import { emitClose, emitDrain } from "./outgoing.ts";
import { type Head, Parser, type Receiver } from "./parser/index.ts";
import type { ClientRequest } from "./request.ts";
import { closeGracefully, type HttpSocket, resetFlow } from "./socket.ts";

type SocketEvent = "data" | "end" | "drain" | "error" | "close" | "timeout";

export class ClientExchange implements Receiver {
  /** The message being read, which may be an informational one. */
  incoming: IncomingMessage | null = null;
  readonly #request: ClientRequest;
  readonly #socket: HttpSocket;
  readonly #parser: Parser;
  readonly #listeners: Record<SocketEvent, (...args: never[]) => void>;
  #hasFailed = false;

  /** `context` is the request's, since a pooled socket calls back in that of its first user. */
  constructor(request: ClientRequest, socket: HttpSocket, context: AsyncResource) {
    this.#request = request;
    this.#socket = socket;
    this.#parser = new Parser("response", request, this);
    const bound =
      <Args extends unknown[]>(method: (...args: Args) => void) =>
      (...args: Args) =>
        context.runInAsyncScope(method as () => void, this, ...args);
    this.#listeners = {
      data: bound(this.#read),
      end: bound(this.#peerEnded),
      drain: bound(() => emitDrain(request)),
      error: bound(this.#socketFailed),
      close: bound(this.#closed),
      timeout: bound(() => request.res?.emit("timeout")),
    };
    request.socket = socket;
    request.parser = socket.parser = this;
    socket._httpMessage = request;
    this.#listen("error", "data", "end", "close", "drain");
  }

  onInterrupted(): void {
    nextTick(() => this.#parser.isStopped || this.#read(Buffer.alloc(0)));
  }

  onHead(head: Head): void {
    const request = this.#request;
    if (request.res) {
      // A second response to one request: nothing more on this connection can be believed.
      this.#parser.stop();
      this.#socket.destroy();
      return;
    }
    const response = new IncomingMessage(this.#socket);
    this.incoming = response;
    receiveHead(response, head, request);
    response.upgrade ||= request.method === "CONNECT";
    if (response.upgrade || request.method === "HEAD") this.#parser.skipBody();
    const status = Number(response.statusCode);
    if (response.upgrade) {
      request.res = response;
      this.#parser.stopAfterMessage();
    } else if (status >= 100 && status < 200 && status !== 101) {
      this.#inform(response);
    } else {
      request.shouldKeepAlive &&= head.keepAlive;
      this.#respond(response);
    }
  }

  onBody(chunk: Buffer): void {
    if (this.incoming) receiveBody(this.incoming, chunk);
  }

  onEnd(rawTrailers: string[]): void {
    if (this.incoming) receiveEnd(this.incoming, rawTrailers);
  }

  #listen(...events: SocketEvent[]): void {
    for (const event of events) this.#socket.on(event, this.#listeners[event] as () => void);
  }

  #ignore(...events: SocketEvent[]): void {
    for (const event of events) this.#socket.removeListener(event, this.#listeners[event] as () => void);
  }

  #inform(message: IncomingMessage): void {
    const { statusCode, statusMessage, httpVersion, httpVersionMajor, httpVersionMinor, headers, rawHeaders } = message;
    if (statusCode === 100) this.#request.emit("continue");
    const versions = { httpVersion, httpVersionMajor, httpVersionMinor };
    this.#request.emit("information", { statusCode, statusMessage, ...versions, headers, rawHeaders });
  }

  #respond(response: IncomingMessage): void {
    const request = this.#request;
    request.res = Object.assign(response, { req: request });
    response.on("end", () => this.#responseEnded(response));
    this.#listen("timeout");
    diagnostics.responseReceived.publish({ request, response });
    if (request.aborted || !request.emit("response", response)) response._dump();
  }

  #read(chunk: Buffer): void {
    const error = this.#parser.execute(chunk);
    const response = this.#request.res;
    if (error) {
      this.#stopReading();
      this.#socket.destroy();
      this.#fail(error);
    } else if (response?.upgrade) {
      this.#switchProtocol(response);
    } else if (response?.complete) {
      this.#stopReading();
    }
  }

  #stopReading(): void {
    this.#parser.finish();
    this.#parser.stop();
    this.#ignore("data", "end");
    this.#request.parser = this.#socket.parser = null;
  }

  #switchProtocol(response: IncomingMessage): void {
    const request = this.#request;
    const socket = this.#socket;
    const event = request.method === "CONNECT" ? "connect" : "upgrade";
    this.#stopReading();
    if (request.listenerCount(event) === 0) {
      socket.destroy();
      return;
    }
    this.#ignore("drain", "close", "error");
    if (request.timeoutCb) socket.removeListener("timeout", request.timeoutCb);
    request.upgradeOrConnect = true;
    socket.emit("agentRemove");
    socket._httpMessage = null;
    resetFlow(socket);
    request.emit(event, response, socket, this.#parser.rest());
    emitClose(request);
  }

  #responseEnded(response: IncomingMessage): void {
    const request = this.#request;
    this.#ignore("timeout");
    if (!request.shouldKeepAlive) {
      if (this.#socket.writable) closeGracefully(this.#socket);
    } else if (!request.writableFinished) {
      request.once("finish", () => request.destroyed || this.#release(response));
    } else if (!response.aborted) {
      this.#release(response);
    }
  }

  #release(response: IncomingMessage): void {
    const request = this.#request;
    const socket = this.#socket;
    if (request.timeoutCb) socket.setTimeout(0, request.timeoutCb);
    request.timeoutCb = null;
    this.#ignore("data", "end", "drain", "close");
    // From here on, destroying either message must leave the socket alone.
    request.destroyed = true;
    response.socket = null;
    nextTick(() => {
      this.#ignore("error");
      emitClose(request);
      socket.emit("free");
    });
  }

  #fail(error: Error): void {
    this.#hasFailed = true;
    diagnostics.requestFailed.publish({ request: this.#request, error });
    this.#request.emit("error", error);
  }

  #failIfUnanswered(): void {
    if (!this.#request.res && !this.#hasFailed) this.#fail(connectionReset("socket hang up"));
  }

  #socketFailed(error: Error): void {
    this.#fail(error);
    this.#stopReading();
  }

  #peerEnded(): void {
    this.#failIfUnanswered();
    this.#stopReading();
    this.#socket.destroy();
  }

  #closed(): void {
    const request = this.#request;
    const response = request.res;
    request.destroyed = true;
    if (response && !response.complete) response.destroy(connectionReset("aborted"));
    this.#failIfUnanswered();
    emitClose(request);
    request.outputData.length = 0;
    this.#parser.stop();
    this.#stopReading();
  }
}

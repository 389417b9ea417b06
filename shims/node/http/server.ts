import type { Server as NetServer, ServerOpts } from "node:net";
import { validateObject } from "../../internal/validate.ts";
import net from "../net/index.ts";
import { clearInterval, setInterval } from "../timers/index.ts";
import { adopting } from "./callable.ts";
import { STATUS_CODES } from "./constants.ts";
import type { IncomingMessage } from "./incoming.ts";
import type { ServerResponse } from "./response.ts";
import { ServerConnection } from "./server-connection.ts";
import { privateSettings, publicSettings, type ServerOptions, type Settings } from "./server-settings.ts";
import type { HttpSocket } from "./socket.ts";

export type RequestListener = (request: IncomingMessage, response: ServerResponse) => void;
export type Server = NetServer & ReturnType<typeof publicSettings>;
export type Transport = new (options: ServerOpts) => NetServer;

const settingsByServer = new WeakMap<object, Settings>();

/** Any server may be given our connection listener, so settings are made on demand. */
function settingsOf(server: object): Settings {
  const settings = settingsByServer.get(server) ?? privateSettings({});
  settingsByServer.set(server, settings);
  return settings;
}

export function connectionListener(this: Server, socket: HttpSocket): void {
  new ServerConnection(this, settingsOf(this), socket);
}

function watchDeadlines(this: Server): void {
  const settings = settingsOf(this);
  const check = () => {
    for (const connection of settings.connections) connection.enforceDeadlines();
  };
  clearInterval(settings.deadlineCheck);
  settings.deadlineCheck = setInterval(check, this.connectionsCheckingInterval).unref();
}

function answerRejection(response: ServerResponse): void {
  if (response.headersSent || response.writableEnded) {
    response.destroy();
    return;
  }
  // They were meant for another answer, and may be private.
  for (const name of response.getHeaderNames()) response.removeHeader(name);
  response.statusCode = 500;
  response.end(STATUS_CODES[500]);
}

const REJECTION = Symbol.for("nodejs.rejection");

/** Makes the class that serves HTTP on the connections which `Base` announces with `connectionEvent`. */
export function serverOver(Base: Transport, connectionEvent: string, transportOptions: (options: object) => object) {
  return class Server extends adopting(Base) {
    declare timeout: number;

    constructor(first?: ServerOptions | RequestListener | null, second?: RequestListener) {
      const [options, listener] = typeof first === "function" ? [{}, first] : [first ?? {}, second];
      validateObject(options, "options");
      super({ noDelay: true, ...transportOptions(options) });
      Object.assign(this, publicSettings(options));
      settingsByServer.set(this, privateSettings(options));
      if (listener) this.on("request", listener);
      this.on(connectionEvent, connectionListener);
      this.on("listening", watchDeadlines);
      this.on("tlsClientError", (error, socket) => this.emit("clientError", error, socket) || socket.destroy(error));
    }

    override close(callback?: (error?: Error) => void): this {
      this.closeIdleConnections();
      clearInterval(settingsOf(this).deadlineCheck);
      return super.close(callback);
    }

    closeAllConnections(): void {
      for (const { socket } of settingsOf(this).connections) socket.destroy();
    }

    closeIdleConnections(): void {
      for (const { socket, isIdle } of settingsOf(this).connections) if (isIdle) socket.destroy();
    }

    setTimeout(milliseconds: number, callback?: () => void): this {
      this.timeout = milliseconds;
      return callback ? this.on("timeout", callback) : this;
    }

    override [Symbol.asyncDispose](): Promise<void> {
      return new Promise((resolve, reject) => this.close((error) => (error ? reject(error) : resolve())));
    }

    [REJECTION](error: Error, event: string, ...args: unknown[]): void {
      const inherited = Base.prototype[REJECTION];
      if (event === "request") answerRejection(args[1] as ServerResponse);
      else if (inherited) inherited.call(this, error, event, ...args);
      else this.emit("error", error);
    }
  };
}

export const Server = serverOver(net.Server as unknown as Transport, "connection", (options: ServerOptions) => {
  const { noDelay = true, keepAlive, keepAliveInitialDelay, highWaterMark } = options;
  return { allowHalfOpen: true, noDelay, keepAlive, keepAliveInitialDelay, highWaterMark };
});

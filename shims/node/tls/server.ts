import type { ServerOpts } from "node:net";
import type { SecureContextOptions } from "node:tls";
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateFunction, validateNumber } from "../../internal/validate.ts";
import { adopting, callable } from "../http/callable.ts";
import { Server as NetServer } from "../net/server.ts";
import type { Socket } from "../net/socket.ts";
import { clearTimeout, setTimeout } from "../timers/index.ts";
import { convertALPNProtocols, createSecureContext, SecureContext } from "./context.ts";
import { codedError } from "./errors.ts";
import { chainError, type SniCallback, TLSSocket, type TlsOptions } from "./socket.ts";

type Options = TlsOptions & ServerOpts & { handshakeTimeout?: number };
type Listener = (socket: TLSSocket) => void;

const DEFAULT_HANDSHAKE_TIMEOUT = 120_000;

function shakeHands(this: Server, plain: Socket): void {
  const { requestCert, rejectUnauthorized, ALPNProtocols, ALPNCallback, highWaterMark } = this;
  const socket = new TLSSocket(plain, {
    ...{ requestCert, rejectUnauthorized, ALPNProtocols, ALPNCallback, highWaterMark },
    isServer: true,
    secureContext: this._sharedCreds,
    SNICallback: this._SNICallback,
    pauseOnCreate: this.pauseOnConnect,
  });
  Object.assign(socket, { server: this });
  const timeOut = () => socket.destroy(nodeError(Error, "ERR_TLS_HANDSHAKE_TIMEOUT", "TLS handshake timeout"));
  const timer = setTimeout(timeOut, this._handshakeTimeout).unref();
  const hangUp = () => fail(codedError("ECONNRESET", "socket hang up"));
  const stopWatching = () => {
    clearTimeout(timer);
    socket.off("error", fail).off("close", hangUp);
  };
  const fail = (error: Error) => {
    stopWatching();
    this.emit("tlsClientError", error, socket);
  };
  socket.on("error", fail).on("close", hangUp);
  socket.once("secure", () => {
    if (requestCert) {
      const error: NodeJS.ErrnoException | undefined = chainError(socket);
      Object.assign(socket, { authorized: !error, authorizationError: error?.code ?? null });
      if (error && rejectUnauthorized) return void socket.destroy();
    }
    stopWatching();
    socket.secureConnecting = false;
    // As in Node, a client that breaks off is no uncaught error of the server's.
    socket.on("error", () => {});
    this.emit("secureConnection", socket);
  });
}

const ServerClass = class Server extends adopting(NetServer) {
  declare _sharedCreds: SecureContext;
  declare ALPNProtocols?: Uint8Array;
  readonly requestCert: boolean;
  readonly rejectUnauthorized: boolean;
  readonly ALPNCallback: Options["ALPNCallback"];
  readonly _SNICallback: SniCallback;
  readonly _handshakeTimeout: number;
  readonly _contexts: [RegExp, SecureContext][] = [];

  constructor(first?: Options | Listener | null, second?: Listener) {
    const [options, listener] = typeof first === "function" ? [{} as Options, first] : [first ?? {}, second];
    if (typeof options !== "object") throw invalidArgType("options", "Object", options);
    super(options);
    if (options.ALPNCallback && options.ALPNProtocols) {
      const message = "The ALPNCallback and ALPNProtocols TLS options are mutually exclusive";
      throw nodeError(TypeError, "ERR_TLS_ALPN_CALLBACK_WITH_PROTOCOLS", message);
    }
    if (options.ALPNProtocols) convertALPNProtocols(options.ALPNProtocols, this);
    this.ALPNCallback = options.ALPNCallback;
    this.requestCert = options.requestCert === true;
    this.rejectUnauthorized = options.rejectUnauthorized !== false;
    this._handshakeTimeout = options.handshakeTimeout || DEFAULT_HANDSHAKE_TIMEOUT;
    validateNumber(this._handshakeTimeout, "options.handshakeTimeout");
    const added: SniCallback = (name, done) => done(null, this._contexts.findLast(([names]) => names.test(name))?.[1]);
    this._SNICallback = options.SNICallback || added;
    validateFunction(this._SNICallback, "options.SNICallback");
    this.setSecureContext(options);
    this.on("connection", shakeHands);
    if (listener) this.on("secureConnection", listener);
  }

  setSecureContext(options: SecureContextOptions): void {
    if (typeof options !== "object" || options === null) throw invalidArgType("options", "Object", options);
    this._sharedCreds = createSecureContext({ ...options, honorCipherOrder: options.honorCipherOrder ?? true });
  }

  addContext(servername: string, context: SecureContext | SecureContextOptions): void {
    if (!servername) {
      throw nodeError(
        Error,
        "ERR_TLS_REQUIRED_SERVER_NAME",
        '"servername" is required parameter for Server.addContext',
      );
    }
    const pattern = servername.replace(/[^\w*]/g, "\\$&").replaceAll("*", "[^.]*");
    const made = context instanceof SecureContext ? context : createSecureContext(context);
    this._contexts.push([new RegExp(`^${pattern}$`, "i"), made]);
  }

  [Symbol.for("nodejs.rejection")](error: Error, event: string | symbol, socket: Socket): void {
    if (event === "secureConnection" || event === "connection") socket.destroy(error);
    else this.emit("error", error);
  }
};

export type Server = InstanceType<typeof ServerClass>;
export const Server = callable(ServerClass);

export const createServer = (...args: ConstructorParameters<typeof ServerClass>): Server => new Server(...args);

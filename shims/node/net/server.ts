import type { LookupAddress } from "node:dns";
import type { AddressInfo, ListenOptions, ServerOpts } from "node:net";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { validateAbortSignal, validateNumber } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { channel } from "../diagnostics_channel/channel.ts";
import dns from "../dns/index.ts";
import { addAbortListener, EventEmitter } from "../events/index.ts";
import { Stream } from "../stream/index.ts";
import { isPath, normalizeArgs, validateBlockList } from "./arguments.ts";
import type { BlockList } from "./block-list.ts";
import { callable } from "./callable.ts";
import type { PipeConnection } from "./connection.ts";
import { failureError, validatePort } from "./errors.ts";
import { type Listener, TcpListener } from "./listener.ts";
import { listenAt } from "./path.ts";
import { Socket } from "./socket.ts";
import type { Done, Transport } from "./transport.ts";

type ConnectionListener = (socket: Socket) => void;
type ServerArguments = [options?: ServerOpts | ConnectionListener | null, listener?: ConnectionListener];

const DEFAULT_BACKLOG = 511;
const serverSockets = channel("net.server.socket");
const Emitter = EventEmitter as unknown as typeof import("node:events").EventEmitter;

function initialize(server: Server, ...[first, second]: ServerArguments): void {
  const [given, listener] = typeof first === "function" ? [{}, first] : [first, second];
  const options: ServerOpts = given ?? {};
  if (typeof options !== "object") throw invalidArgType("options", "Object", options);
  const { keepAliveInitialDelay = 0, highWaterMark = -1 } = options;
  validateNumber(keepAliveInitialDelay, "options.keepAliveInitialDelay");
  validateNumber(highWaterMark, "options.highWaterMark");
  Object.assign(server, {
    _connections: 0,
    _handle: null,
    _unref: false,
    _listeningId: 0,
    allowHalfOpen: options.allowHalfOpen || false,
    pauseOnConnect: Boolean(options.pauseOnConnect),
    noDelay: Boolean(options.noDelay),
    keepAlive: Boolean(options.keepAlive),
    keepAliveInitialDelay: Math.max(0, Math.trunc(keepAliveInitialDelay / 1000)),
    highWaterMark: highWaterMark < 0 ? Stream.getDefaultHighWaterMark(false) : highWaterMark,
  });
  if (options.blockList) server.blockList = validateBlockList(options.blockList);
  if (typeof listener === "function") server.on("connection", listener);
}

function admit(server: Server, connection: Transport): void {
  const { local, remote } = connection;
  if (server.maxConnections != null && server._connections >= server.maxConnections) {
    const ends = local &&
      remote && {
        __proto__: null,
        localAddress: local.address,
        localPort: local.port,
        localFamily: local.family,
        remoteAddress: remote.address,
        remotePort: remote.port,
        remoteFamily: remote.family,
      };
    connection.close();
    server.emit("drop", ends);
    return;
  }
  if (remote && server.blockList?.check(remote.address, remote.family)) {
    connection.close();
    return;
  }
  const { allowHalfOpen, highWaterMark, pauseOnConnect } = server;
  const socket = new Socket({ handle: connection, allowHalfOpen, highWaterMark, pauseOnCreate: pauseOnConnect });
  if (server.noDelay) socket.setNoDelay(true);
  if (server.keepAlive) socket.setKeepAlive(true, server.keepAliveInitialDelay * 1000);
  server._connections++;
  socket.server = socket._server = server;
  server.emit("connection", socket);
  serverSockets.publish({ socket });
}

function begin(server: Server, listener: Listener | Error): void {
  if (listener instanceof Error) {
    nextTick(() => server.emit("error", listener));
    return;
  }
  server._handle = listener;
  listener.onconnection = (failure, connection: PipeConnection) => {
    if (failure) server.emit("error", failureError(failure, "accept"));
    else admit(server, connection);
  };
  if (server._unref) listener.unref();
  nextTick(() => server._handle && server.emit("listening"));
}

function listenOnPort(server: Server, options: ListenOptions, backlog: number): void {
  const port = validatePort(options.port, "options.port");
  const settings = { backlog, ipv6Only: options.ipv6Only === true, reusePort: options.reusePort === true };
  if (!options.host) {
    begin(server, TcpListener.open(undefined, port, settings));
    return;
  }
  const id = server._listeningId;
  dns.lookup(options.host, { all: true }, (error: Error | null, found: LookupAddress[]) => {
    if (id !== server._listeningId) return;
    if (error) server.emit("error", error);
    else begin(server, TcpListener.open((found.find(isNotLinkLocal) ?? found[0]).address, port, settings));
  });
}

const isNotLinkLocal = ({ address }: LookupAddress) => !/^fe[89ab].:/i.test(address);

function closeOnAbort(server: Server, signal: unknown): void {
  validateAbortSignal(signal, "options.signal");
  if (signal?.aborted) nextTick(() => server.close());
  else if (signal) {
    const subscription = addAbortListener(signal, () => server.close());
    server.once("close", () => subscription[Symbol.dispose]());
  }
}

const ServerClass = class Server extends Emitter {
  declare maxConnections?: number;
  declare blockList?: BlockList;
  declare allowHalfOpen: boolean;
  declare pauseOnConnect: boolean;
  declare noDelay: boolean;
  declare keepAlive: boolean;
  /** In seconds. */
  declare keepAliveInitialDelay: number;
  declare highWaterMark: number;
  declare _connections: number;
  declare _handle: Listener | null;
  declare _unref: boolean;
  declare _pipeName?: string;
  /** Changes with each `listen` and `close`, so that a late lookup knows itself outdated. */
  declare _listeningId: number;

  constructor(...args: ServerArguments) {
    super();
    initialize(this, ...args);
  }

  listen(...args: unknown[]): this {
    const [given, callback] = normalizeArgs<ListenOptions & { fd?: number }>(args);
    if (this._handle) {
      throw nodeError(
        Error,
        "ERR_SERVER_ALREADY_LISTEN",
        "Listen method has been called more than once without closing.",
      );
    }
    if (callback) this.once("listening", callback);
    closeOnAbort(this, given.signal);
    this._listeningId++;
    const anyPort = args.length === 0 || typeof args[0] === "function" || ("port" in given && given.port == null);
    const options = anyPort ? { ...given, port: 0 } : given;
    const backlog = [options.backlog, args[1], args[2]].find((value) => Number(value) > 0) ?? DEFAULT_BACKLOG;

    if (typeof options.fd === "number" && options.fd >= 0) {
      // A snippet inherits no socket.
      begin(this, failureError({ errno: errno.ENOTSOCK }, "listen"));
    } else if (typeof options.port === "number" || typeof options.port === "string") {
      listenOnPort(this, options, Number(backlog) | 0);
    } else if (isPath(options.path)) {
      this._pipeName = options.path;
      begin(this, listenAt(options.path));
    } else if ("port" in options || "path" in options) {
      throw invalidArgValue("options", options);
    } else {
      throw invalidArgValue("options", options, 'must have the property "port" or "path"');
    }
    return this;
  }

  get listening(): boolean {
    return Boolean(this._handle);
  }

  address(): AddressInfo | string | null {
    const address = this._handle?.address ?? this._pipeName ?? null;
    return address && typeof address === "object" ? { ...address } : address;
  }

  getConnections(callback: (error: Error | null, count: number) => void): this {
    nextTick(callback, null, this._connections);
    return this;
  }

  close(callback?: Done): this {
    this._listeningId++;
    if (typeof callback === "function") {
      const notRunning = () => callback(nodeError(Error, "ERR_SERVER_NOT_RUNNING", "Server is not running."));
      this.once("close", this._handle ? callback : notRunning);
    }
    this._handle?.close();
    this._handle = null;
    this._emitCloseIfDrained();
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this._handle) return;
    await new Promise<void>((resolve, reject) => this.close((error) => (error ? reject(error) : resolve())));
  }

  _emitCloseIfDrained(): void {
    if (!this._handle && this._connections === 0) nextTick(() => this.emit("close"));
  }

  ref(): this {
    this._unref = false;
    this._handle?.ref();
    return this;
  }

  unref(): this {
    this._unref = true;
    this._handle?.unref();
    return this;
  }

  [Symbol.for("nodejs.rejection")](error: Error, event: string | symbol, socket: Socket): void {
    if (event === "connection") socket.destroy(error);
    else this.emit("error", error);
  }
};

export type Server = InstanceType<typeof ServerClass>;
export const Server = callable(ServerClass, (server: Server, ...args: ServerArguments) => {
  Reflect.apply(Emitter, server, []);
  initialize(server, ...args);
});

export function createServer(...args: ServerArguments): Server {
  return new Server(...args);
}

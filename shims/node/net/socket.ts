import type { AddressInfo, OnReadOpts, SocketConstructorOpts, TcpSocketConnectOpts } from "node:net";
import type { DuplexOptions } from "node:stream";
import { invalidArgType, invalidArgValue, nodeError, notSupported, outOfRange } from "../../internal/errors.ts";
import { validateFunction, validateInt32, validateNumber, validateString } from "../../internal/validate.ts";
import { completeLater, nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { addAbortSignal, Duplex } from "../stream/index.ts";
import { setTimeout, type Timeout } from "../timers/index.ts";
import { type Callback, normalizeArgs, validateBlockList } from "./arguments.ts";
import type { BlockList } from "./block-list.ts";
import { callable } from "./callable.ts";
import { missingArguments, socketClosed } from "./errors.ts";
import { Intake } from "./intake.ts";
import type { Server } from "./server.ts";
import type { Done, Transport } from "./transport.ts";

export type SocketOptions = Omit<SocketConstructorOpts, "onread" | "handle"> &
  DuplexOptions & { handle?: Transport; pauseOnCreate?: boolean; onread?: OnReadOpts; typeOfService?: number };
export type ConnectOptions = TcpSocketConnectOpts & { path?: string };

type Chunk = { chunk: string | Uint8Array; encoding: BufferEncoding };

const kState = Symbol("state");
const MAX_TIMEOUT = 2 ** 31 - 1;

class State {
  timer?: Timeout;
  /** Counts a chunk from when the stream hands it to us. */
  dispatched = 0;
  remote?: AddressInfo;
  noDelay = false;
  keepAlive = false;
  keepAliveSeconds = 0;
  typeOfService?: number;

  constructor(readonly intake: Intake) {}
}

const bytesOf = ({ chunk, encoding }: Chunk) => (typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);

function streamOptions(given: SocketOptions | number = {}): DuplexOptions {
  const options = typeof given === "number" ? { fd: given } : given;
  for (const name of ["objectMode", "readableObjectMode", "writableObjectMode"] as const) {
    if (options?.[name]) throw invalidArgValue(`options.${name}`, options[name], "is not supported");
  }
  if (options?.fd !== undefined) {
    validateInt32(options.fd, "fd", 0);
    throw notSupported("A socket on a file descriptor", "use net.connect(), or a stream of node:fs");
  }
  const fixed = { emitClose: false, autoDestroy: true, decodeStrings: false, signal: undefined };
  return { ...options, ...fixed, allowHalfOpen: Boolean(options?.allowHalfOpen) };
}

function initialize(socket: Socket, given?: SocketOptions): void {
  const options = given ?? {};
  const { keepAliveInitialDelay = 0, typeOfService, handle } = options;
  validateNumber(keepAliveInitialDelay, "options.keepAliveInitialDelay");
  const state = new State(new Intake(socket, options.onread));
  state.noDelay = Boolean(options.noDelay);
  state.keepAlive = Boolean(options.keepAlive);
  state.keepAliveSeconds = Math.max(0, Math.trunc(keepAliveInitialDelay / 1000));
  Object.defineProperty(socket, kState, { value: state });
  Object.assign(socket, { connecting: false, _handle: null, _host: null, server: null, _server: null });
  if (options.blockList) socket.blockList = validateBlockList(options.blockList);
  if (typeOfService !== undefined) socket.setTypeOfService(typeOfService);
  socket.on("end", refuseLaterWrites);
  if (handle) {
    state.intake.attach(handle);
    if (options.pauseOnCreate) socket.pause();
    else if (options.readable !== false) socket.read(0);
  }
  if (options.signal) addAbortSignal(options.signal, socket);
}

function refuseLaterWrites(this: Socket): void {
  if (!this.allowHalfOpen) this.write = writeAfterPeerEnded;
}

function writeAfterPeerEnded(this: Socket, ...args: unknown[]): boolean {
  if (!this.writableEnded) return Reflect.apply(Duplex.prototype.write, this, args);
  const error = Object.assign(new Error("This socket has been ended by the other party"), { code: "EPIPE" });
  const callback = args.slice(1).find((argument) => typeof argument === "function");
  if (callback) nextTick(callback as Done, error);
  this.destroy(error);
  return false;
}

function send(socket: Socket, bytes: Uint8Array, done: Done): void {
  if (socket.connecting) {
    const closed = () => {
      const message = "Socket closed before the connection was established";
      done(nodeError(Error, "ERR_SOCKET_CLOSED_BEFORE_CONNECTION", message));
    };
    socket.once("close", closed).once("connect", () => send(socket.off("close", closed), bytes, done));
  } else if (socket._handle) {
    socket._unrefTimer();
    socket._handle.write(bytes, (error) => {
      socket._unrefTimer();
      // A write that `destroy` cut short is no failure of its own.
      done(socket.destroyed && !socket.errored ? null : error);
    });
  } else {
    done(socketClosed());
  }
}

export function attachTransport(socket: Socket, transport: Transport): void {
  socket[kState].intake.attach(transport);
}

/** Ends the state of connecting, with the options that were set during it. */
export function announceConnected(socket: Socket): void {
  const { _handle: handle, [kState]: state } = socket;
  socket.connecting = false;
  socket._unrefTimer();
  if (state.noDelay) handle?.setNoDelay?.(true);
  if (state.keepAlive) handle?.setKeepAlive?.(true, state.keepAliveSeconds);
  if (state.typeOfService !== undefined) handle?.setTypeOfService?.(state.typeOfService);
  socket.emit("connect");
  socket.emit("ready");
  if (!socket.isPaused()) socket.read(0);
}

const SocketClass = class Socket extends Duplex {
  declare readonly [kState]: State;
  declare connecting: boolean;
  declare timeout?: number;
  declare blockList?: BlockList;
  declare autoSelectFamilyAttemptedAddresses?: string[];
  declare server: Server | null;
  declare _server: Server | null;
  declare _handle: Transport | null;
  declare _host: string | null;
  declare readonly writableBuffer: Chunk[];
  declare _undestroy: () => void;

  constructor(options?: SocketOptions) {
    super(streamOptions(options));
    initialize(this, options);
  }

  connect(...args: unknown[]): this {
    const [options, callback] = normalizeArgs<ConnectOptions>(args);
    const { path } = options;
    if (options.port === undefined && path == null) throw missingArguments('"options" or "port" or "path" argument');
    if (path) validateString(path, "options.path");
    // Each command's pipes are sockets too, and should not pay for loading these.
    const { clientSockets, Dial }: typeof import("./dial.ts") = require("./dial.ts");
    const { PipeConnection, TcpConnection }: typeof import("./connection.ts") = require("./connection.ts");
    const { connectTo }: typeof import("./path.ts") = require("./path.ts");
    const connected = () => announceConnected(this);
    const connection = path ? new PipeConnection() : new TcpConnection();
    const dial = connection instanceof TcpConnection ? new Dial(this, connection, options, connected) : undefined;

    clientSockets.publish({ socket: this });
    if (callback) this.once("connect", callback);
    if (this.write === writeAfterPeerEnded) Reflect.deleteProperty(this, "write");
    if (this.destroyed) this._undestroy();
    this._handle?.close();
    Object.assign(this[kState], { remote: undefined, dispatched: 0 });
    this[kState].intake.attach(connection);
    this._unrefTimer();
    this.connecting = true;
    dial?.start();
    if (path) {
      const error = connectTo(path, connection);
      completeLater(() => this._handle === connection && (error ? this.destroy(error) : connected()));
    }
    return this;
  }

  get pending(): boolean {
    return !this._handle || this.connecting;
  }

  get _connecting(): boolean {
    return this.connecting;
  }

  get readyState(): string {
    if (this.connecting) return "opening";
    if (this.readable) return this.writable ? "open" : "readOnly";
    return this.writable ? "writeOnly" : "closed";
  }

  get bufferSize(): number | undefined {
    return this._handle ? this.writableLength : undefined;
  }

  get bytesRead(): number | undefined {
    return this[kState]?.intake.bytesRead;
  }

  get bytesWritten(): number | undefined {
    const queued = this[kState] && this.writableBuffer;
    return queued?.reduce(
      (sum, { chunk, encoding }) => sum + Buffer.byteLength(chunk, encoding),
      this[kState].dispatched,
    );
  }

  address(): AddressInfo | Record<string, never> {
    return { ...this._handle?.local } as AddressInfo;
  }

  get localAddress(): string | undefined {
    return this._handle?.local?.address;
  }

  get localPort(): number | undefined {
    return this._handle?.local?.port;
  }

  get localFamily(): string | undefined {
    return this._handle?.local?.family;
  }

  _getpeername(): Partial<AddressInfo> {
    return this._handle?.remote ?? this[kState]?.remote ?? {};
  }

  get remoteAddress(): string | undefined {
    return this._getpeername().address;
  }

  get remotePort(): number | undefined {
    return this._getpeername().port;
  }

  get remoteFamily(): string | undefined {
    return this._getpeername().family;
  }

  setTimeout(milliseconds: number, callback?: Callback): this {
    if (this.destroyed) return this;
    if (typeof milliseconds !== "number") throw invalidArgType("msecs", "number", milliseconds);
    if (!(milliseconds >= 0 && Number.isFinite(milliseconds))) {
      throw outOfRange("msecs", "a non-negative finite number", milliseconds);
    }
    if (callback !== undefined) validateFunction(callback, "callback");
    const state = this[kState];
    this.timeout = milliseconds;
    state.timer?.close();
    state.timer = milliseconds
      ? setTimeout(() => this._onTimeout(), Math.min(milliseconds, MAX_TIMEOUT)).unref()
      : undefined;
    if (callback) this[milliseconds ? "once" : "off"]("timeout", callback);
    return this;
  }

  _onTimeout(): void {
    this.emit("timeout");
  }

  /** Marks activity. */
  _unrefTimer(): void {
    this[kState].timer?.refresh();
  }

  setNoDelay(enable: unknown = true): this {
    const changes = Boolean(enable) !== this[kState].noDelay;
    this[kState].noDelay = Boolean(enable);
    if (changes) this._handle?.setNoDelay?.(Boolean(enable));
    return this;
  }

  setKeepAlive(enable: unknown = false, initialDelay = 0): this {
    const state = this[kState];
    const [keepAlive, seconds] = [Boolean(enable), ~~(initialDelay / 1000)];
    const changes = keepAlive !== state.keepAlive || (keepAlive && seconds !== state.keepAliveSeconds);
    Object.assign(state, { keepAlive, keepAliveSeconds: seconds });
    if (changes) this._handle?.setKeepAlive?.(keepAlive, seconds);
    return this;
  }

  setTypeOfService(tos: number): this {
    if (Number.isNaN(tos)) throw invalidArgType("tos", "number", tos);
    validateInt32(tos, "tos", 0, 255);
    this[kState].typeOfService = tos;
    this._handle?.setTypeOfService?.(tos);
    return this;
  }

  getTypeOfService(): number {
    return this[kState].typeOfService ?? 0;
  }

  ref(): this {
    if (this._handle) this._handle.ref();
    else this.once("connect", this.ref);
    return this;
  }

  unref(): this {
    if (this._handle) this._handle.unref();
    else this.once("connect", this.unref);
    return this;
  }

  override pause(): this {
    this[kState].intake.pauseOnread();
    return super.pause();
  }

  override resume(): this {
    this[kState].intake.resumeOnread();
    return super.resume();
  }

  override read(size?: number): ReturnType<Duplex["read"]> {
    if (!this.isPaused()) this[kState].intake.resumeOnread();
    return super.read(size);
  }

  override _read(): void {
    this[kState].intake.start();
  }

  override _write(chunk: Chunk["chunk"], encoding: BufferEncoding, done: Done): void {
    const bytes = bytesOf({ chunk, encoding });
    this[kState].dispatched += bytes.length;
    send(this, bytes, done);
  }

  override _writev(chunks: Chunk[], done: Done): void {
    const bytes = Buffer.concat(chunks.map(bytesOf));
    this[kState].dispatched += bytes.length;
    send(this, bytes, done);
  }

  override _final(done: Done): void {
    if (this.connecting) this.once("connect", () => this._final(done));
    else if (this._handle) this._handle.shutdown(done);
    else done();
  }

  destroySoon(): void {
    if (this.writable) this.end();
    if (this.writableFinished) this.destroy();
    else this.once("finish", this.destroy);
  }

  resetAndDestroy(): this {
    const handle = this._handle;
    if (!handle) return this.destroy(socketClosed());
    if (!handle.resetOnClose) throw nodeError(TypeError, "ERR_INVALID_HANDLE_TYPE", "This handle type cannot be sent");
    if (this.connecting) return this.once("connect", () => this.destroyed || this.resetAndDestroy());
    handle.resetOnClose();
    return this.destroy();
  }

  override _destroy(error: Error | null, done: Done): void {
    const { _handle: handle, _server: server, [kState]: state } = this;
    this.connecting = false;
    this._handle = null;
    state.timer?.close();
    state.remote = handle?.remote;
    handle?.close(error);
    done(error);
    if (handle) completeLater(() => this.emit("close", Boolean(error)));
    else nextTick(() => this.emit("close", Boolean(error)));
    if (server) {
      server._connections--;
      server._emitCloseIfDrained();
    }
  }
};

export type Socket = InstanceType<typeof SocketClass>;
export const Socket = callable(SocketClass, (socket: Socket, options?: SocketOptions) => {
  Reflect.apply(Duplex, socket, [streamOptions(options)]);
  initialize(socket, options);
});

export function connect(...args: unknown[]): Socket {
  const normalized = normalizeArgs<SocketOptions & { timeout?: number }>(args);
  const [options] = normalized;
  const socket = new Socket(options);
  if (options.timeout) socket.setTimeout(options.timeout);
  // A signal that was aborted already has destroyed it.
  return socket.destroyed ? socket : socket.connect(normalized);
}

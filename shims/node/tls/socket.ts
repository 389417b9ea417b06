import type { Duplex } from "node:stream";
import type { SecureContextOptions } from "node:tls";
import { invalidArgType, nodeError, notSupported } from "../../internal/errors.ts";
import { validateFunction, validateString, validateUint32 } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import type { X509Certificate } from "../crypto/x509/certificate.ts";
import { adopting, callable } from "../http/callable.ts";
import { normalizeArgs } from "../net/arguments.ts";
import { announceConnected, attachTransport, Socket, type SocketOptions } from "../net/socket.ts";
import type { Done } from "../net/transport.ts";
import { describeSuite, GROUPS } from "./ciphers.ts";
import { Credentials, createSecureContext, protocolNames, SecureContext } from "./context.ts";
import type { Agreement, Hello, Settings } from "./engine.ts";
import { codedError, USE_A_COMMAND } from "./errors.ts";
import { TlsTransport } from "./transport.ts";
import { isSelfIssued, judge, readable } from "./trust.ts";

export type SniCallback = (servername: string, done: (error?: Error | null, context?: unknown) => void) => void;

export interface TlsOptions extends SecureContextOptions, Omit<SocketOptions, "handle"> {
  isServer?: boolean;
  secureContext?: SecureContext;
  requestCert?: boolean;
  rejectUnauthorized?: boolean;
  ALPNProtocols?: unknown;
  ALPNCallback?: (offer: { servername: string; protocols: string[] }) => string | undefined;
  SNICallback?: SniCallback;
}

const DIALING_EVENTS = ["lookup", "connectionAttempt", "connectionAttemptFailed", "connectionAttemptTimeout"];
/** Stands in the server's list when it wants none of those offered. */
const NO_PROTOCOL = Uint8Array.of(0);
const kSession = Symbol("session");

interface Session {
  /** What may be negotiated stays as it was when SNI replaces the credentials. */
  readonly settings: Settings;
  credentials: Credentials;
  protocols: Uint8Array[];
  transport?: TlsTransport;
  agreement?: Agreement;
  verdict?: { chain: X509Certificate[]; error?: Error };
}

function credentialsOf(context: unknown): Credentials {
  const credentials = context instanceof SecureContext ? context.context : context;
  if (credentials instanceof Credentials) return credentials;
  throw nodeError(TypeError, "ERR_TLS_INVALID_CONTEXT", "context must be a SecureContext");
}

function verdictOn(socket: TLSSocket): Session["verdict"] {
  const { [kSession]: session, _tlsOptions: options } = socket;
  const presented = session.agreement?.chain;
  if (!presented) return undefined;
  session.verdict ??= judge(presented, session.credentials, Boolean(options.isServer));
  return session.verdict;
}

/** Why the peer's chain is not to be trusted, whatever names it is for. */
export const chainError = (socket: TLSSocket): Error | undefined => verdictOn(socket)?.error;

/** Each links to its issuer, and one that issued itself, to itself. */
function describeChain(chain: X509Certificate[]): object {
  const described = chain.map((certificate) => certificate.toLegacyObject());
  for (const [place, certificate] of chain.entries()) {
    const issuerCertificate = described[place + 1] ?? (isSelfIssued(certificate) && described[place]);
    if (issuerCertificate) Object.assign(described[place], { issuerCertificate });
  }
  return described[0];
}

function serverSettings(socket: TLSSocket, { servername, protocols: offered }: Hello): Settings {
  const { ALPNCallback, requestCert, rejectUnauthorized } = socket._tlsOptions;
  let { protocols } = socket[kSession];
  if (ALPNCallback && offered.length > 0) {
    const chosen = ALPNCallback.call(socket, { servername: servername ?? "", protocols: offered });
    if (chosen !== undefined && !offered.includes(chosen)) {
      const message = `ALPN callback returned a value (${chosen}) that did not match any of the client's offered protocols (${offered.join(", ")})`;
      throw nodeError(TypeError, "ERR_TLS_ALPN_CALLBACK_INVALID_RESULT", message);
    }
    protocols = [chosen === undefined ? NO_PROTOCOL : Buffer.from(chosen)];
  }
  const demands = { requestCertificate: Boolean(requestCert), requireCertificate: Boolean(rejectUnauthorized) };
  const { key, chain } = socket[kSession].credentials.settings;
  return { ...socket[kSession].settings, key, chain, protocols, ...demands };
}

function answer(socket: TLSSocket, hello: Hello): void {
  const { SNICallback } = socket._tlsOptions;
  const proceed: Parameters<SniCallback>[1] = (error, context) => {
    if (error) return void socket.destroy(error);
    try {
      if (context) socket.setKeyCert(credentialsOf(context));
      socket[kSession].transport?.answerHello(serverSettings(socket, hello));
    } catch (failure) {
      socket.destroy(failure as Error);
    }
  };
  socket.servername = hello.servername ?? false;
  if (hello.servername && SNICallback) SNICallback.call(socket, hello.servername, proceed);
  else proceed();
}

function secure(socket: TLSSocket, agreement: Agreement): void {
  socket[kSession].agreement = agreement;
  socket.alpnProtocol = agreement.protocol ?? false;
  socket.servername ??= false;
  socket._secureEstablished = true;
  socket.emit("secure");
}

function interrupt(socket: TLSSocket): void {
  const words = "Client network socket disconnected before secure TLS connection was established";
  if (socket._tlsOptions.isServer) return void socket.destroy();
  const { path, host, port, localAddress } = socket._tlsOptions as Record<string, unknown>;
  socket.destroy(Object.assign(codedError("ECONNRESET", words), { path, host, port, localAddress }));
}

function start(socket: TLSSocket): void {
  const { credentials, protocols, transport } = socket[kSession];
  const client = { settings: { ...credentials.settings, protocols }, servername: socket.servername || "" };
  transport?.start(socket._tlsOptions.isServer ? undefined : client);
}

function wrap(socket: TLSSocket, stream: Duplex & { connecting?: boolean }): void {
  const transport = new TlsTransport(stream, {
    greeted: (hello) => answer(socket, hello),
    secured: (agreement) => secure(socket, agreement),
    interrupted: () => interrupt(socket),
    needed: () => start(socket),
  });
  socket[kSession].transport = transport;
  socket._parent = stream;
  attachTransport(socket, transport);
  // Once the peer has said all, only a write can miss the connection.
  stream.on("error", (error) => (transport.hasPeerEnded && !transport.isWriting) || socket.destroy(error));
  stream.on("close", () => {
    if (transport.hasPeerEnded && socket.readable) socket.once("end", () => socket.destroy());
    else socket.destroy();
  });
  if (stream.destroyed) {
    nextTick(() => socket.destroy());
  } else if (stream instanceof Socket && stream.pending) {
    socket.connecting = true;
    stream.once("connect", () => {
      transport.takeOver();
      announceConnected(socket);
      start(socket);
    });
  } else {
    transport.takeOver();
    if (socket._tlsOptions.isServer) nextTick(start, socket);
  }
}

class TlsSocketClass extends adopting(Socket) {
  declare readonly [kSession]: Session;
  declare readonly _tlsOptions: TlsOptions;
  declare _parent?: Duplex;
  readonly encrypted = true;
  authorized = false;
  authorizationError: string | null = null;
  alpnProtocol: string | false | null = null;
  servername: string | false | null = null;
  secureConnecting = true;
  _secureEstablished = false;

  constructor(stream?: Duplex, given?: TlsOptions) {
    const options = { ...given };
    const { highWaterMark, signal, onread, pauseOnCreate } = options;
    super({ allowHalfOpen: stream?.allowHalfOpen ?? options.allowHalfOpen, highWaterMark, signal, onread });
    if (stream != null && typeof stream.write !== "function") throw invalidArgType("socket", "Duplex", stream);
    for (const name of ["SNICallback", "ALPNCallback"] as const) {
      if (options[name]) validateFunction(options[name], `options.${name}`);
    }
    const credentials = credentialsOf(options.secureContext ?? createSecureContext(options));
    const session: Session = {
      settings: credentials.settings,
      credentials,
      protocols: protocolNames(options.ALPNProtocols),
    };
    Object.defineProperties(this, { [kSession]: { value: session }, _tlsOptions: { value: options } });
    if (pauseOnCreate) this.pause();
    if (stream) wrap(this, stream);
    if (stream && !pauseOnCreate) this.read(0);
  }

  override connect(...args: unknown[]): this {
    const [options, callback] = normalizeArgs<SocketOptions>(args);
    const { noDelay, keepAlive, keepAliveInitialDelay, blockList } = options;
    const existing = this._parent instanceof Socket && this._parent.pending ? this._parent : undefined;
    const plain = existing ?? new Socket({ noDelay, keepAlive, keepAliveInitialDelay, blockList });
    for (const event of DIALING_EVENTS) plain.on(event, (...details: unknown[]) => this.emit(event, ...details));
    plain.connect(options);
    this._host = plain._host;
    if (callback) this.once("connect", callback);
    if (!existing) wrap(this, plain);
    return this;
  }

  /** Begins a client's handshake, which otherwise waits for the first write. */
  _start(): void {
    if (!this.connecting) start(this);
  }

  get ssl(): { verifyError(): Error | null } | null {
    return this._handle && { verifyError: () => chainError(this) ?? null };
  }

  setServername(name: string): void {
    validateString(name, "name");
    if (this._tlsOptions.isServer) {
      throw nodeError(Error, "ERR_TLS_SNI_FROM_SERVER", "Cannot issue SNI from a TLS server-side socket");
    }
    this.servername = name;
  }

  setKeyCert(context: SecureContext | Credentials | SecureContextOptions): void {
    const isMade = context instanceof SecureContext || context instanceof Credentials;
    this[kSession].credentials = credentialsOf(isMade ? context : createSecureContext(context));
  }

  getPeerCertificate(detailed?: boolean): object | null {
    if (!this._handle) return null;
    const chain = verdictOn(this)?.chain ?? [];
    if (chain.length === 0) return {};
    return detailed ? describeChain(chain) : chain[0].toLegacyObject();
  }

  getCertificate(): object | null {
    return this._handle && (this.getX509Certificate()?.toLegacyObject() ?? {});
  }

  getPeerX509Certificate(): X509Certificate | undefined {
    const chain = readable(this[kSession].agreement?.chain ?? []);
    for (const [place, certificate] of chain.entries()) certificate.issuerCertificate = chain[place + 1];
    return chain[0];
  }

  getX509Certificate(): X509Certificate | undefined {
    return readable(this[kSession].credentials.settings.chain)[0];
  }

  getCipher(): ReturnType<typeof describeSuite> | null | undefined {
    const suite = this[kSession].agreement?.cipherSuite;
    return this._handle && (suite ? describeSuite(suite) : undefined);
  }

  getProtocol(): string | null {
    return this._handle && (this[kSession].agreement?.isTls13 === false ? "TLSv1.2" : "TLSv1.3");
  }

  getEphemeralKeyInfo(): object | null {
    const group = GROUPS.find(({ number }) => number === this[kSession].agreement?.group);
    if (!this._handle || this._tlsOptions.isServer) return null;
    return group ? { type: "ECDH", name: group.name, size: group.size } : {};
  }

  exportKeyingMaterial(length: number, label: string, context?: Uint8Array): Buffer {
    validateUint32(length, "length", true);
    validateString(label, "label");
    if (context !== undefined && !ArrayBuffer.isView(context)) {
      throw invalidArgType("context", ["Buffer", "TypedArray", "DataView"], context);
    }
    const { transport, agreement } = this[kSession];
    if (transport && agreement) return transport.exportKeys(length, label, context);
    throw nodeError(Error, "ERR_TLS_INVALID_STATE", "TLS socket connection must be securely established");
  }

  /** No session is ever resumed, which to a program is as if the server had declined. */
  isSessionReused(): boolean {
    return false;
  }

  getSession(): undefined {}
  getTLSTicket(): undefined {}
  setSession(): void {}

  setMaxSendFragment(): boolean {
    return false;
  }

  /** It is never enabled. */
  disableRenegotiation(): void {}

  renegotiate(_options: object, callback?: Done): boolean {
    if (callback) nextTick(callback, notSupported("TLS renegotiation", "open a new connection"));
    return false;
  }
}

for (const name of ["getFinished", "getPeerFinished", "getSharedSigalgs", "enableTrace"]) {
  const value = () => {
    throw notSupported(`tlsSocket.${name}`, USE_A_COMMAND);
  };
  Object.defineProperty(TlsSocketClass.prototype, name, { value, writable: true, configurable: true });
}
Object.defineProperty(TlsSocketClass, "name", { value: "TLSSocket" });

export type TLSSocket = TlsSocketClass;
export const TLSSocket = callable(TlsSocketClass);

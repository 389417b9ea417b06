// The pool of connections. Packages subclass it and reach into `sockets`, `freeSockets` and `requests`.
import type { AgentOptions } from "node:http";
import { validateNumber, validateOneOf } from "../../internal/validate.ts";
import { EventEmitter } from "../events/index.ts";
import net from "../net/index.ts";
import { adopting } from "./callable.ts";
import { proxyFor, rememberProxy } from "./proxy.ts";
import type { ClientRequest } from "./request.ts";
import type { RequestOptions } from "./request-options.ts";
import type { HttpSocket } from "./socket.ts";

export type ConnectOptions = Omit<AgentOptions, keyof RequestOptions> &
  RequestOptions & { servername?: string; _agentKey?: string; encoding?: null };
export type SocketCallback = (error: Error | null, socket?: HttpSocket) => void;
type Lists<Item> = Record<string, Item[] | undefined>;

const optionsOfQueued = new WeakMap<ClientRequest, ConnectOptions>();

/** A `createConnection` may return its socket, pass it to the callback, or both. */
export function obtainSocket(create: (callback: SocketCallback) => unknown, callback: SocketCallback): void {
  let isSettled = false;
  const settle: SocketCallback = (error, socket) => {
    if (isSettled) return;
    isSettled = true;
    callback(error, socket);
  };
  const socket = create(settle);
  if (socket) settle(null, socket as HttpSocket);
}

function append<Item>(lists: Lists<Item>, name: string, item: Item): void {
  lists[name] ??= [];
  lists[name].push(item);
}

function remove<Item>(lists: Lists<Item>, name: string, item: Item): void {
  const list = lists[name];
  if (!list?.includes(item)) return;
  list.splice(list.indexOf(item), 1);
  if (list.length === 0) delete lists[name];
}

function destroyIdleSocket(this: HttpSocket): void {
  this.destroy();
  this.emit("agentRemove");
}

export class Agent extends adopting(EventEmitter) {
  // Only declared, since a field would hide the accessors of a subclass, such as those of agent-base.
  declare options: ConnectOptions;
  declare defaultPort: number;
  declare protocol: string;
  requests: Lists<ClientRequest> = Object.create(null);
  sockets: Lists<HttpSocket> = Object.create(null);
  freeSockets: Lists<HttpSocket> = Object.create(null);
  declare keepAliveMsecs: number;
  declare keepAlive: boolean;
  declare maxSockets: number;
  declare maxFreeSockets: number;
  declare scheduling: "fifo" | "lifo";
  declare maxTotalSockets: number;
  totalSocketCount = 0;
  declare agentKeepAliveTimeoutBuffer: number;
  declare static defaultMaxSockets: number;

  constructor(given?: AgentOptions) {
    super();
    const options: AgentOptions & { noDelay?: boolean } = { ...given };
    // `path` would mean a Unix socket to `net`.
    this.options = Object.assign(Object.create(null), options, { noDelay: options.noDelay ?? true, path: null });
    this.defaultPort = options.defaultPort || 80;
    this.protocol = options.protocol || "http:";
    this.keepAliveMsecs = options.keepAliveMsecs || 1000;
    this.keepAlive = options.keepAlive || false;
    this.maxSockets = options.maxSockets || (Agent.prototype.constructor as typeof Agent).defaultMaxSockets;
    this.maxFreeSockets = options.maxFreeSockets || 256;
    this.scheduling = options.scheduling || "lifo";
    validateOneOf(this.scheduling, "scheduling", ["fifo", "lifo"]);
    const { maxTotalSockets = Number.POSITIVE_INFINITY, agentKeepAliveTimeoutBuffer: buffer = 1000 } = options;
    validateNumber(maxTotalSockets, "maxTotalSockets", 1);
    this.maxTotalSockets = maxTotalSockets;
    this.agentKeepAliveTimeoutBuffer = Number.isFinite(buffer) && buffer >= 0 ? buffer : 1000;
    rememberProxy(this, options.proxyEnv);
    this.on("free", (socket, socketOptions) => recycle(this, socket, socketOptions));
  }

  createConnection(...args: unknown[]): HttpSocket | undefined {
    const options = args[0] as ConnectOptions;
    const proxy = proxyFor(this, options);
    return proxy ? proxy.connect(options) : (Reflect.apply(net.createConnection, net, args) as HttpSocket);
  }

  /** Requests with the same name may share a socket. */
  getName({ host, port, localAddress, family, socketPath }: ConnectOptions = {}): string {
    const name = `${host || "localhost"}:${port || ""}:${localAddress || ""}`;
    return name + (family === 4 || family === 6 ? `:${family}` : "") + (socketPath ? `:${socketPath}` : "");
  }

  addRequest(request: ClientRequest, target: ConnectOptions | string, port?: number, localAddress?: string): void {
    const options = complete(this, request, typeof target === "string" ? { host: target, port, localAddress } : target);
    const name = this.getName(options);
    const idle = takeIdleSocket(this, name);
    const inUse = this.sockets[name]?.length ?? 0;
    if (idle) {
      this.reuseSocket(idle, request);
      append(this.sockets, name, idle);
      assign(this, request, idle);
    } else if (inUse < this.maxSockets && this.totalSocketCount < this.maxTotalSockets) {
      this.sockets[name] ??= [];
      this.createSocket(request, options, (error, socket) => {
        if (socket && !error) return assign(this, request, socket);
        if (this.sockets[name]?.length === 0) delete this.sockets[name];
        request.onSocket(socket, error ?? undefined);
      });
    } else {
      optionsOfQueued.set(request, options);
      append(this.requests, name, request);
    }
  }

  createSocket(request: ClientRequest, given: ConnectOptions, callback: SocketCallback): void {
    const options = complete(this, request, given);
    const name = this.getName(options);
    Object.assign(options, { _agentKey: name, encoding: null, timeout: request.timeout ?? options.timeout });
    if (this.keepAlive) Object.assign(options, { keepAlive: true, keepAliveInitialDelay: this.keepAliveMsecs });
    obtainSocket(
      (settle) => this.createConnection(options, settle),
      (error, socket) => {
        if (error || !socket) return callback(error);
        append(this.sockets, name, socket);
        track(this, socket, options);
        callback(null, socket);
      },
    );
  }

  removeSocket(socket: HttpSocket, options: ConnectOptions): void {
    const name = this.getName(options);
    remove(this.sockets, name, socket);
    if (!socket.writable) remove(this.freeSockets, name, socket);
    // Its place goes to a waiting request, if need be one for another origin.
    const starved = () => Object.keys(this.requests).find((other) => !this.sockets[other]?.length) ?? name;
    const waiting = (this.requests[name] ?? this.requests[starved()])?.[0];
    if (!waiting || (!this.requests[name] && this.totalSocketCount > this.maxTotalSockets)) return;
    const wanted = optionsOfQueued.get(waiting) ?? options;
    this.createSocket(waiting, wanted, (error, created) => {
      if (created && !error) return void created.emit("free");
      remove(this.requests, this.getName(wanted), waiting);
      waiting.onSocket(undefined, error ?? undefined);
    });
  }

  keepSocketAlive(socket: HttpSocket): boolean {
    socket.setKeepAlive?.(true, this.keepAliveMsecs);
    socket.unref?.();
    let timeout = this.options.timeout || 0;
    const hint = (socket._httpMessage as ClientRequest | null)?.res?.headers["keep-alive"];
    const seconds = /^timeout=(\d+)/.exec(String(hint))?.[1];
    if (seconds) {
      // Giving up before the server does avoids a request on a socket that it is closing.
      const allowed = Number(seconds) * 1000 - this.agentKeepAliveTimeoutBuffer;
      if (allowed <= 0) return false;
      timeout = Math.min(timeout, allowed);
    }
    if (socket.timeout !== timeout) socket.setTimeout?.(timeout);
    return true;
  }

  reuseSocket(socket: HttpSocket, request: ClientRequest): void {
    socket.removeListener("error", destroyIdleSocket);
    request.reusedSocket = true;
    socket.ref?.();
  }

  destroy(): void {
    for (const socket of [this.freeSockets, this.sockets].flatMap((lists) => Object.values(lists).flat())) {
      socket?.destroy();
    }
  }
}
Agent.defaultMaxSockets = Number.POSITIVE_INFINITY;

function complete(agent: Agent, request: ClientRequest, given: ConnectOptions): ConnectOptions {
  const options = { ...given, ...agent.options };
  if (options.socketPath) options.path = options.socketPath;
  if (!options.servername && options.servername !== "") options.servername = serverNameOf(request, options);
  return options;
}

/** The name to ask a TLS server for. An address is none. */
function serverNameOf(request: ClientRequest, options: ConnectOptions): string {
  const header = String(request.getHeader("host") ?? "");
  const name = header ? (/^\[(.*)\]/.exec(header)?.[1] ?? header.split(":")[0]) : (options.host ?? "");
  return net.isIP(name) ? "" : name;
}

function takeIdleSocket(agent: Agent, name: string): HttpSocket | undefined {
  const usable = agent.freeSockets[name]?.filter((socket) => !socket.destroyed) ?? [];
  const socket = agent.scheduling === "fifo" ? usable.shift() : usable.pop();
  if (usable.length > 0) agent.freeSockets[name] = usable;
  else delete agent.freeSockets[name];
  return socket;
}

function assign(agent: Agent, request: ClientRequest, socket: HttpSocket): void {
  request.onSocket(socket);
  const { timeout } = request;
  if (timeout !== undefined && timeout !== (agent.options.timeout || 0)) socket.setTimeout(timeout);
}

function track(agent: Agent, socket: HttpSocket, options: ConnectOptions): void {
  const leave = () => {
    agent.totalSocketCount--;
    agent.removeSocket(socket, options);
  };
  const listeners = {
    free: () => agent.emit("free", socket, options),
    close: leave,
    timeout() {
      if (Object.values(agent.freeSockets).some((sockets) => sockets?.includes(socket))) socket.destroy();
    },
    agentRemove() {
      for (const [event, listener] of Object.entries(listeners)) socket.removeListener(event, listener);
      leave();
    },
  };
  agent.totalSocketCount++;
  for (const [event, listener] of Object.entries(listeners)) socket.on(event, listener);
  if (agent.listenerCount("keylog") > 0) socket.on("keylog", (line) => agent.emit("keylog", line, socket));
}

/** Gives a socket that is done to the next request, keeps it for later, or closes it. */
function recycle(agent: Agent, socket: HttpSocket, options: ConnectOptions): void {
  const name = agent.getName(options);
  const waiting = agent.requests[name]?.[0];
  if (socket.writable && waiting) {
    remove(agent.requests, name, waiting);
    assign(agent, waiting, socket);
    return;
  }
  const idle = agent.freeSockets[name]?.length ?? 0;
  const hasRoom =
    idle < agent.maxFreeSockets &&
    idle + (agent.sockets[name]?.length ?? 0) <= agent.maxSockets &&
    agent.totalSocketCount <= agent.maxTotalSockets;
  const isReusable = socket.writable && socket._httpMessage?.shouldKeepAlive && agent.keepAlive;
  if (!isReusable || !hasRoom || !agent.keepSocketAlive(socket)) {
    socket.destroy();
    return;
  }
  socket._httpMessage = null;
  agent.removeSocket(socket, options);
  socket.once("error", destroyIdleSocket);
  append(agent.freeSockets, name, socket);
}

export const GLOBAL_AGENT_OPTIONS = { keepAlive: true, scheduling: "lifo", timeout: 5000 } as const;

/** Holds `http.globalAgent`, which a program may replace. */
export const defaults = { agent: new Agent(GLOBAL_AGENT_OPTIONS) };

import type { AgentOptions } from "node:https";
import { nodeError } from "../../internal/errors.ts";
import { type ConnectOptions, Agent as HttpAgent, type SocketCallback } from "../http/agent.ts";
import { type ProxyServer, proxyFor } from "../http/proxy.ts";
import { ClientRequest } from "../http/request.ts";
import { bracketed } from "../http/request-options.ts";
import type { HttpSocket } from "../http/socket.ts";
import { kHonorsProxy } from "../net/dial.ts";
import tls from "../tls/index.ts";

/** Requests that differ in one of these never share a socket. */
const IDENTITY = `ca cert clientCertEngine ciphers key pfx rejectUnauthorized servername minVersion maxVersion
  secureProtocol crl honorCipherOrder ecdhCurve dhparam secureOptions sessionIdContext sigalgs privateKeyIdentifier
  privateKeyEngine`.split(/\s+/);

function describeOption(options: ConnectOptions, name: string): string {
  const value = Reflect.get(options, name) ?? "";
  if (value === "" || (name === "servername" && value === options.host)) return "";
  if (name === "sigalgs") return JSON.stringify(value);
  // A key may come as `{ pem }`, and a bundle as `{ buf }`.
  return [value]
    .flat()
    .map((item) => item?.pem ?? item?.buf ?? item)
    .join();
}

const secure = (options: object): HttpSocket => tls.connect(options) as unknown as HttpSocket;

function tunnel(proxy: ProxyServer, options: ConnectOptions, callback: SocketCallback): void {
  const path = `${bracketed(options.host ?? "localhost")}:${options.port}`;
  const headers = { ...Object.fromEntries(proxy.fields), host: path };
  const createConnection = () => proxy.connect(options);
  const request = new ClientRequest({ method: "CONNECT", path, headers, createConnection, timeout: options.timeout });
  const failure = (why: string) =>
    nodeError(Error, "ERR_PROXY_TUNNEL", `Failed to establish tunnel to ${path}: ${why}`);
  request.on("error", callback);
  request.on("timeout", () => request.destroy(failure(`timed out after ${options.timeout}ms`)));
  request.on("connect", ({ statusCode, statusMessage }, socket) => {
    if (statusCode === 200) return callback(null, secure({ ...options, socket }));
    socket.destroy();
    callback(Object.assign(failure(`HTTP/1.1 ${statusCode} ${statusMessage}`), { statusCode }));
  });
  request.end();
}

export class Agent extends HttpAgent {
  declare maxCachedSessions: number;

  constructor(options?: AgentOptions) {
    super({ ...options, defaultPort: options?.defaultPort ?? 443, protocol: options?.protocol ?? "https:" });
    this.maxCachedSessions = options?.maxCachedSessions ?? 100;
  }

  /** Takes `(port?, host?, options?, callback?)`. */
  override createConnection(...args: unknown[]): HttpSocket | undefined {
    const [port, host] = args;
    const options: ConnectOptions = { ...args.find((argument) => typeof argument === "object" && argument !== null) };
    if (typeof port === "number") options.port = port;
    if (typeof host === "string") options.host = host;
    const proxy = proxyFor(this, options);
    if (!proxy) return secure({ ...options, [kHonorsProxy]: !this.options.proxyEnv });
    tunnel(proxy, options, args.at(-1) as SocketCallback);
    return undefined;
  }

  override getName(options: ConnectOptions = {}): string {
    return [super.getName(options), ...IDENTITY.map((name) => describeOption(options, name))].join(":");
  }
}

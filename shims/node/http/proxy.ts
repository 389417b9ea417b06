// An agent's `proxyEnv` option.
import type { ProxyEnv } from "node:http";
import type * as NodeTls from "node:tls";
import { loadBuiltin } from "../../internal/builtins.ts";
import { nodeError } from "../../internal/errors.ts";
import { URL } from "../../web/standard.ts";
import { Buffer } from "../buffer/index.ts";
import net from "../net/index.ts";
import { urlToHttpOptions } from "../url/index.ts";
import type { Agent, ConnectOptions } from "./agent.ts";
import type { ClientRequest } from "./request.ts";
import type { HttpSocket } from "./socket.ts";

const ipv4Number = (address: string) => address.split(".").reduce((sum, part) => sum * 256 + Number(part), 0);

/** `rule` is an entry of NO_PROXY. */
function exempts(rule: string, host: string, port: unknown): boolean {
  if (rule === "*" || rule === host || rule === `${host}:${port}`) return true;
  const domain = /^\*?\.(.+)/.exec(rule)?.[1];
  if (domain) return host.endsWith(`.${domain}`) || (host === domain && rule.startsWith("."));
  const [first, last = ""] = rule.split("-").map((end) => end.trim());
  if (![host, first, last].every(net.isIPv4)) return false;
  return ipv4Number(first) <= ipv4Number(host) && ipv4Number(host) <= ipv4Number(last);
}

export class ProxyServer {
  /** What each request to it carries. */
  readonly fields: [string, string][] = [];
  readonly #url: URL;
  readonly #exemptions: string[];

  constructor(address: string, noProxy: string) {
    if (/[\r\n]/.test(address) || !URL.canParse(address)) {
      throw nodeError(Error, "ERR_PROXY_INVALID_CONFIG", `Invalid proxy URL: ${address}`);
    }
    this.#url = new URL(address);
    this.#exemptions = noProxy.split(",").map((rule) => rule.trim().toLowerCase());
    const { auth } = urlToHttpOptions(this.#url);
    if (auth) this.fields.push(["proxy-authorization", `Basic ${Buffer.from(auth).toString("base64")}`]);
  }

  serves({ host, port, socketPath }: ConnectOptions): boolean {
    const name = (host ?? "localhost").toLowerCase();
    return !socketPath && !this.#exemptions.some((rule) => exempts(rule, name, port));
  }

  connect({ timeout }: ConnectOptions): HttpSocket {
    const { hostname, port, protocol } = urlToHttpOptions(this.#url);
    const host = hostname as string;
    if (protocol === "http:") return net.connect({ host, port: Number(port ?? 80), timeout }) as HttpSocket;
    const servername = net.isIP(host) ? undefined : host;
    return (loadBuiltin("tls") as typeof NodeTls).connect({ host, port: Number(port ?? 443), servername, timeout });
  }
}

const proxies = new WeakMap<object, ProxyServer>();

export function rememberProxy(agent: Agent, env: ProxyEnv | undefined): void {
  if (!env) return;
  const variable = (name: string) => env[name] || env[name.toUpperCase()] || "";
  const address = variable(agent.protocol === "https:" ? "https_proxy" : "http_proxy");
  if (/^https?:\/\//.test(address)) proxies.set(agent, new ProxyServer(address, variable("no_proxy")));
}

export function proxyFor(agent: Agent | undefined, options: ConnectOptions): ProxyServer | undefined {
  const proxy = agent && proxies.get(agent);
  return proxy?.serves(options) ? proxy : undefined;
}

/** A plain request through a proxy names its whole URL. Gives the fields to add. */
export function addressToProxy(request: ClientRequest, options: ConnectOptions, authority: string): [string, string][] {
  const proxy = request.protocol === "http:" && proxyFor(request.agent, options);
  if (!proxy) return [];
  if (request.path.startsWith("/")) request.path = `http://${authority}${request.path}`;
  return [...proxy.fields, ["proxy-connection", request.shouldKeepAlive ? "keep-alive" : "close"]];
}

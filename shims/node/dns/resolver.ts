// Questions put straight to name servers.
import type { ResolverOptions } from "node:dns";
import { invalidArgValue, nodeError, notSupported } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import {
  validateArray,
  validateFunction,
  validateInt32,
  validateString,
  validateUint32,
} from "../../internal/validate.ts";
import { completeLater } from "../../runtime/loop.ts";
import { invalidIpAddress, lookupError, validatePort } from "../net/errors.ts";
import { canonicalIp, isIP, withoutZone } from "../net/ip.ts";
import { type Endpoint, type Failure, inquire, listNow, type Query } from "../net/supervisor.ts";
import { toAscii } from "./names.ts";
import { type DnsRecord, parseAnswer, type RecordType, TYPES } from "./records.ts";

type Done = (error: Error | null, result?: unknown) => void;
type Kind = RecordType | "reverse";

const DNS_PORT = 53;
const DEFAULT_TIMEOUT_MS = 2000;
const capitalized = (type: string) => type[0] + type.slice(1).toLowerCase();

/** The question that each method asks. `resolve` is told by its caller. */
const METHODS: Record<string, Kind | undefined> = {
  resolve: undefined,
  reverse: "reverse",
  ...Object.fromEntries(
    Object.keys(TYPES).map((type) => [`resolve${{ A: 4, AAAA: 6 }[type] ?? capitalized(type)}`, type]),
  ),
};

function parseServer(text: string): Endpoint {
  const [, bracketed, plain, port = DNS_PORT] = /^(?:\[(.*)\]|([^:]*))(?::(\d+))?$/.exec(text) ?? [];
  const address = bracketed ?? plain ?? text;
  if (!isIP(address)) throw invalidIpAddress(text);
  return { address: canonicalIp(withoutZone(address)), port: validatePort(port) || DNS_PORT };
}

function formatServer({ address, port }: Endpoint): string {
  if (port === DNS_PORT) return address;
  return isIP(address) === 6 ? `[${address}]:${port}` : `${address}:${port}`;
}

function inAnyList({ type, ttl, value }: DnsRecord): object {
  if (type === "A" || type === "AAAA") return { address: value, ttl, type };
  if (Array.isArray(value)) return { entries: value, type };
  return typeof value === "string" ? { value, type } : { ...value, type };
}

function present(records: DnsRecord[], kind: Kind, withTtl: boolean): unknown {
  if (kind === "ANY") return records.map(inAnyList);
  if (kind === "SOA") return records[0].value;
  const isAddress = kind === "A" || kind === "AAAA";
  return records.map(({ value, ttl }) => (isAddress && withTtl ? { address: value, ttl } : value));
}

class ResolverBase {
  #servers: Endpoint[] | null = null;
  readonly #timeoutMs: number;
  readonly #tries: number;
  readonly #cancellations = new Set<() => void>();

  constructor(options?: ResolverOptions) {
    const { timeout = -1, tries = 4, maxTimeout = 0 } = options ?? {};
    validateInt32(timeout, "options.timeout", -1);
    validateInt32(tries, "options.tries", 1);
    validateUint32(maxTimeout, "options.maxTimeout");
    this.#timeoutMs = Math.min(timeout < 0 ? DEFAULT_TIMEOUT_MS : timeout, maxTimeout || Number.POSITIVE_INFINITY);
    this.#tries = tries;
  }

  getServers(): string[] {
    return this.#servers?.map(formatServer) ?? listNow("listNameServers");
  }

  setServers(servers: readonly string[]): void {
    validateArray(servers, "servers");
    const parsed = servers.flatMap((server, index) => {
      validateString(server, `servers[${index}]`);
      return parseServer(server);
    });
    if (this.#cancellations.size > 0) {
      const message = `c-ares failed to set servers: "There are pending queries." [${servers}]`;
      throw nodeError(Error, "ERR_DNS_SET_SERVERS_FAILED", message);
    }
    this.#servers = parsed;
  }

  setLocalAddress(): never {
    throw notSupported("resolver.setLocalAddress", "leave the choice to the system");
  }

  cancel(): void {
    for (const cancel of this.#cancellations) cancel();
  }

  /** Checks the name at once; the function that it returns puts the question. */
  static prepare(resolver: ResolverBase, method: string, name: unknown, option: unknown): (done: Done) => void {
    const kind = METHODS[method] ?? (option === undefined ? "A" : (option as Kind));
    validateString(kind, "rrtype");
    if (!METHODS[method] && !Object.hasOwn(TYPES, kind)) throw invalidArgValue("rrtype", kind);
    validateString(name, "name");
    const withTtl = Boolean((option as { ttl?: boolean } | undefined)?.ttl);
    return (done) => resolver.#query(kind, name, withTtl, done);
  }

  #query(kind: Kind, name: string, withTtl: boolean, done: Done): void {
    const isReverse = kind === "reverse";
    const failure = (why: Failure) => lookupError(why, isReverse ? "getHostByAddr" : `query${capitalized(kind)}`, name);
    if (isReverse && !isIP(name)) throw failure({ errno: errno.EINVAL });
    const type = isReverse ? "PTR" : kind;
    const query: Query = {
      subject: isReverse ? { address: withoutZone(name) } : { name: toAscii(name) },
      recordType: TYPES[type],
      servers: this.#servers,
      timeoutMs: this.#timeoutMs,
      tries: this.#tries,
    };
    const forget = inquire({ query }, ({ answer = [], failed }) => {
      this.#cancellations.delete(cancel);
      const records = parseAnswer(answer, type);
      if (typeof records === "string") done(failure(failed ?? { lookup: records }));
      else done(null, present(records, kind, withTtl));
    });
    const cancel = () => {
      this.#cancellations.delete(cancel);
      forget();
      completeLater(() => done(failure({ lookup: "ECANCELLED" })));
    };
    this.#cancellations.add(cancel);
  }
}

export function promised<Result>(
  start: (done: (error: Error | null, result?: Result) => void) => void,
): Promise<Result> {
  // Not in the promise's executor, since bad arguments throw at once.
  const { promise, resolve, reject } = Promise.withResolvers<Result>();
  start((error, result) => (error ? reject(error) : resolve(result as Result)));
  return promise;
}

function withMethods(make: (method: string) => (this: ResolverBase, name: unknown, ...rest: unknown[]) => unknown) {
  class Resolver extends ResolverBase {}
  const methods = Object.fromEntries(Object.keys(METHODS).map((method) => [method, make(method)]));
  Object.assign(Resolver.prototype, methods);
  const bound = Object.entries(methods).map(([method, ask]) => [
    method,
    (name: unknown, ...rest: unknown[]) => ask.call(shared, name, ...rest),
  ]);
  return { Resolver, ...Object.fromEntries(bound), getServers, setServers };
}

/** Serves the functions of both modules. */
let shared = new ResolverBase();

const getServers = (): string[] => shared.getServers();

function setServers(servers: readonly string[]): void {
  const replacement = new ResolverBase();
  replacement.setServers(servers);
  shared = replacement;
}

export const withCallbacks = withMethods(
  (method) =>
    function (name, second, third) {
      const [option, callback] = typeof second === "function" ? [undefined, second] : [second, third];
      const start = ResolverBase.prepare(this, method, name, option);
      validateFunction(callback, "callback");
      start((error, result) => Reflect.apply(callback, undefined, error ? [error] : [null, result]));
      return {};
    },
);

export const withPromises = withMethods(
  (method) =>
    function (name, option) {
      return promised(ResolverBase.prepare(this, method, name, option));
    },
);

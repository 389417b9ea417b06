// The system's resolver, which also knows /etc/hosts.
import type { LookupAddress, LookupOptions } from "node:dns";
import { invalidArgType, invalidArgValue } from "../../internal/errors.ts";
import {
  validateBoolean,
  validateFunction,
  validateNumber,
  validateOneOf,
  validateString,
} from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { lookupError, missingArguments, validatePort } from "../net/errors.ts";
import { isIP, withoutZone } from "../net/ip.ts";
import { inquire } from "../net/supervisor.ts";
import { toAscii } from "./names.ts";

export const ADDRCONFIG = 32;
export const ALL = 16;
export const V4MAPPED = 8;
/** The port that the addresses are wanted for, so that the policy can judge the two together. */
export const kPort = Symbol("port");

const ORDERS = ["verbatim", "ipv4first", "ipv6first"] as const;
type Order = (typeof ORDERS)[number];
type Options = LookupOptions & { [kPort]?: number };
type Callback = (error: Error | null, ...results: never[]) => void;

interface Wanted {
  family: number;
  hints: number;
  all: boolean;
  order: Order;
  port: number | null;
}

let defaultOrder: Order = "verbatim";

export const getDefaultResultOrder = (): Order => defaultOrder;

export function setDefaultResultOrder(order: Order): void {
  validateOneOf(order, "dnsOrder", ORDERS);
  defaultOrder = order;
}

function parseOptions(given: Options | number | null | undefined): Wanted {
  if (typeof given === "number") validateOneOf(given, "family", [0, 4, 6]);
  else if (given !== undefined && typeof given !== "object")
    throw invalidArgType("options", ["integer", "object"], given);
  const options: Options = typeof given === "number" ? { family: given } : (given ?? {});
  const [hints, all] = [options.hints ?? 0, options.all ?? false];
  validateNumber(hints, "options.hints");
  if (hints & ~(ADDRCONFIG | ALL | V4MAPPED)) throw invalidArgValue("hints", hints);
  const family = options.family === "IPv4" ? 4 : options.family === "IPv6" ? 6 : (options.family ?? 0);
  validateOneOf(family, "options.family", [0, 4, 6]);
  validateBoolean(all, "options.all");
  let order = defaultOrder;
  if (options.verbatim != null) {
    validateBoolean(options.verbatim, "options.verbatim");
    order = options.verbatim ? "verbatim" : "ipv4first";
  }
  order = options.order ?? order;
  validateOneOf(order, "options.order", ORDERS);
  return { family, hints, all, order, port: options[kPort] ?? null };
}

function select(addresses: string[], { family, hints, order }: Wanted): LookupAddress[] {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  const [v4, v6] = [4, 6].map((wanted) => found.filter((one) => one.family === wanted));
  if (family === 4) return v4;
  if (family === 6) {
    const maps = hints & V4MAPPED && (hints & ALL || v6.length === 0);
    return maps ? [...v6, ...v4.map(({ address }) => ({ address: `::ffff:${address}`, family: 6 }))] : v6;
  }
  return { verbatim: found, ipv4first: [...v4, ...v6], ipv6first: [...v6, ...v4] }[order];
}

/** `done` gets a list if `all` was asked for. Bad arguments throw. */
export function startLookup(
  hostname: string,
  options: Options | number | null | undefined,
  done: (error: Error | null, result?: LookupAddress | LookupAddress[]) => void,
): void {
  if (hostname) validateString(hostname, "hostname");
  const wanted = parseOptions(options);
  if (!hostname) throw invalidArgValue("hostname", hostname, "must be a non-empty string");
  if (hostname.includes("\0")) throw invalidArgValue("hostname", hostname, "must be a string without null bytes");
  const succeed = (found: LookupAddress[]) => done(null, wanted.all ? found : found[0]);
  if (isIP(hostname)) {
    nextTick(succeed, [{ address: hostname, family: isIP(hostname) }]);
    return;
  }
  inquire({ lookup: { name: toAscii(hostname), port: wanted.port } }, ({ found = [], failed }) => {
    const selected = select(found, wanted);
    if (selected.length > 0) succeed(selected);
    else done(lookupError(failed ?? { lookup: "ENOTFOUND" }, "getaddrinfo", hostname));
  });
}

export function lookup(hostname: string, options?: unknown, callback?: unknown): object {
  const [given, receive] = typeof options === "function" ? [undefined, options] : [options, callback];
  if (hostname) validateString(hostname, "hostname");
  validateFunction(receive, "callback");
  startLookup(hostname, given as Options, (error, result) => {
    const results = Array.isArray(result) ? [result] : [result?.address, result?.family];
    Reflect.apply(receive, undefined, error ? [error] : [null, ...results]);
  });
  return {};
}

export function startLookupService(
  address: string,
  port: number,
  done: (error: Error | null, result?: { hostname: string; service: string }) => void,
): void {
  if (!isIP(address)) throw invalidArgValue("address", address);
  inquire({ nameOf: { address: withoutZone(address), port: validatePort(port) } }, ({ found = [], failed }) => {
    if (failed) done(lookupError(failed, "getnameinfo", address));
    else done(null, { hostname: found[0], service: found[1] });
  });
}

export function lookupService(...args: [address: string, port: number, callback: Callback]): object {
  if (args.length !== 3) throw missingArguments('"address", "port", and "callback" arguments');
  const [address, port, callback] = args;
  if (!isIP(address)) throw invalidArgValue("address", address);
  validatePort(port);
  validateFunction(callback, "callback");
  startLookupService(address, port, (error, result) => {
    Reflect.apply(callback, undefined, result ? [null, result.hostname, result.service] : [error]);
  });
  return {};
}

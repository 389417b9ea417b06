import type { ServerOptions as NodeServerOptions } from "node:http";
import { outOfRange } from "../../internal/errors.ts";
import { validateBoolean, validateFunction, validateInteger } from "../../internal/validate.ts";
import type { Timeout } from "../timers/index.ts";
import { uniqueHeaderSet } from "./head.ts";
import { IncomingMessage } from "./incoming.ts";
import { ServerResponse } from "./response.ts";
import type { ServerConnection } from "./server-connection.ts";
import { parsingOptions } from "./validation.ts";

export interface ServerOptions extends Omit<NodeServerOptions, "IncomingMessage" | "ServerResponse"> {
  IncomingMessage?: typeof IncomingMessage;
  ServerResponse?: typeof ServerResponse;
}

/** What a server keeps to itself. */
export interface Settings {
  IncomingMessage: typeof IncomingMessage;
  ServerResponse: typeof ServerResponse;
  uniqueHeaders: ReadonlySet<string> | undefined;
  optimizeEmptyRequests: boolean;
  connections: Set<ServerConnection>;
  deadlineCheck?: Timeout;
}

type KeysOf<Value> = { [K in keyof ServerOptions]-?: ServerOptions[K] extends Value | undefined ? K : never };

function duration(options: ServerOptions, name: KeysOf<number>[keyof ServerOptions], fallback: number): number {
  const value = options[name];
  if (value === undefined) return fallback;
  validateInteger(value, name, 0);
  return value;
}

function flag(options: ServerOptions, name: KeysOf<boolean>[keyof ServerOptions], fallback: boolean): boolean {
  const value = options[name];
  if (value === undefined) return fallback;
  validateBoolean(value, `options.${name}`);
  return value;
}

function hasUpgradeListener(this: NodeJS.EventEmitter, _request: IncomingMessage): boolean {
  return this.listenerCount("upgrade") > 0;
}

export function privateSettings(options: ServerOptions): Settings {
  return {
    IncomingMessage: options.IncomingMessage ?? IncomingMessage,
    ServerResponse: options.ServerResponse ?? ServerResponse,
    uniqueHeaders: uniqueHeaderSet(options.uniqueHeaders),
    optimizeEmptyRequests: flag(options, "optimizeEmptyRequests", false),
    connections: new Set(),
  };
}

/** The properties of a server, which a program may change later. */
export function publicSettings(options: ServerOptions) {
  const requestTimeout = duration(options, "requestTimeout", 300_000);
  const headersTimeout = duration(options, "headersTimeout", Math.min(60_000, requestTimeout));
  if (requestTimeout > 0 && headersTimeout > requestTimeout) {
    throw outOfRange("headersTimeout", "<= requestTimeout", headersTimeout);
  }
  const { shouldUpgradeCallback = hasUpgradeListener } = options;
  validateFunction(shouldUpgradeCallback, "options.shouldUpgradeCallback");
  return {
    ...parsingOptions(options),
    requestTimeout,
    headersTimeout,
    keepAliveTimeout: duration(options, "keepAliveTimeout", 5000),
    keepAliveTimeoutBuffer: duration(options, "keepAliveTimeoutBuffer", 1000),
    connectionsCheckingInterval: duration(options, "connectionsCheckingInterval", 30_000),
    requireHostHeader: flag(options, "requireHostHeader", true),
    rejectNonStandardBodyWrites: flag(options, "rejectNonStandardBodyWrites", false),
    shouldUpgradeCallback: shouldUpgradeCallback as (request: IncomingMessage) => unknown,
    httpAllowHalfOpen: false,
    timeout: 0,
    maxHeadersCount: null as number | null,
    maxRequestsPerSocket: 0 as number | null,
  };
}

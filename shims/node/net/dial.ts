// From a host and port to a connection: the lookup, and an attempt at each address.

import type { LookupAddress, LookupOptions } from "node:dns";
import type { TcpSocketConnectOpts } from "node:net";
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import {
  validateBoolean,
  validateFunction,
  validateInt32,
  validateNumber,
  validateString,
} from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { channel } from "../diagnostics_channel/channel.ts";
import dns from "../dns/index.ts";
import { ADDRCONFIG, kPort } from "../dns/lookup.ts";
import { toAscii } from "../dns/names.ts";
import { clearTimeout, setTimeout } from "../timers/index.ts";
import type { TcpConnection } from "./connection.ts";
import { connectError, failureError, invalidIpAddress, validatePort } from "./errors.ts";
import { isIP } from "./ip.ts";
import type { Socket } from "./socket.ts";
import type { Failure } from "./supervisor.ts";

/** An option that sends the connection through `HTTPS_PROXY`. */
export const kHonorsProxy = Symbol("honorsProxy");

const MIN_ATTEMPT_TIMEOUT = 10;
const defaults = { autoSelectFamily: true, attemptTimeout: 500 };

export const getDefaultAutoSelectFamily = (): boolean => defaults.autoSelectFamily;
export const getDefaultAutoSelectFamilyAttemptTimeout = (): number => defaults.attemptTimeout;

export function setDefaultAutoSelectFamily(value: boolean): void {
  validateBoolean(value, "value");
  defaults.autoSelectFamily = value;
}

export function setDefaultAutoSelectFamilyAttemptTimeout(value: number): void {
  validateInt32(value, "value", 1);
  defaults.attemptTimeout = Math.max(value, MIN_ATTEMPT_TIMEOUT);
}

/** The families take turns, beginning with that of the first address. */
function alternate(found: LookupAddress[]): LookupAddress[] {
  const distinct = [...new Map(found.map((one) => [one.address, one])).values()];
  const first = distinct.filter(({ family }) => family === distinct[0].family);
  const second = distinct.filter(({ family }) => family !== distinct[0].family);
  return distinct.flatMap((_, i) => [first[i], second[i]]).filter(Boolean);
}

function combined(errors: NodeJS.ErrnoException[]): Error {
  // A refusal by the policy has to be seen, and an AggregateError has no message.
  if (errors.length === 1 || errors.every((error) => error.code === "EACCES")) return errors[0];
  return Object.assign(new AggregateError(errors), { code: errors[0].code });
}

export const clientSockets = channel("net.client.socket");

export class Dial {
  readonly host: string;
  readonly #port: number;
  readonly #triesEach: boolean;
  readonly #attemptTimeout: number;
  readonly #errors: Error[] = [];

  constructor(
    private readonly socket: Socket,
    private readonly connection: TcpConnection,
    private readonly options: TcpSocketConnectOpts,
    private readonly connected: () => void,
  ) {
    const { port, localAddress, localPort, lookup, family } = options;
    this.host = options.host || "localhost";
    validateString(this.host, "options.host");
    if (localAddress && !isIP(localAddress)) throw invalidIpAddress(localAddress);
    if (localPort) validateNumber(localPort, "options.localPort");
    if (localPort) validatePort(localPort, "options.localPort");
    if (port !== undefined && typeof port !== "number" && typeof port !== "string") {
      throw invalidArgType("options.port", ["number", "string"], port);
    }
    this.#port = port === undefined ? 0 : validatePort(port);
    const autoSelect = options.autoSelectFamily ?? defaults.autoSelectFamily;
    validateBoolean(autoSelect, "options.autoSelectFamily");
    const timeout = options.autoSelectFamilyAttemptTimeout ?? defaults.attemptTimeout;
    validateInt32(timeout, "options.autoSelectFamilyAttemptTimeout", 1);
    if (lookup != null && !isIP(this.host)) validateFunction(lookup, "options.lookup");
    this.#attemptTimeout = Math.max(timeout, MIN_ATTEMPT_TIMEOUT);
    this.#triesEach = autoSelect && family !== 4 && family !== 6 && !localAddress;
  }

  /** False once the socket has been destroyed, even if it is connecting anew. */
  get #isWanted(): boolean {
    return this.socket.connecting && this.socket._handle === this.connection;
  }

  start(): void {
    const { host, options } = this;
    if (Reflect.get(options, kHonorsProxy) && !options.lookup && this.#tunnel()) return;
    if (isIP(host)) {
      nextTick(() => this.#attempt([{ address: host, family: isIP(host) }]));
      return;
    }
    const { family, lookup } = options;
    const hints = options.hints || (family === 4 || family === 6 ? 0 : ADDRCONFIG);
    const wanted: LookupOptions = { family, hints, ...(this.#triesEach && { all: true }) };
    this.socket._host = host;
    if (lookup) lookup(host, wanted, this.#found);
    else dns.lookup(host, Object.assign(wanted, { [kPort]: this.#port }), this.#found);
  }

  #tunnel(): boolean {
    const host = isIP(this.host) === 6 ? `[${this.host}]` : toAscii(this.host);
    return this.connection.tunnel(host, this.#port, (failure) => {
      if (failure) this.#fail(failureError(failure, "connect"));
      else this.connected();
    });
  }

  readonly #found = (error: Error | null, result?: string | LookupAddress[], family?: number): void => {
    const { socket, host } = this;
    if (!this.#isWanted) return;
    const isList = this.#triesEach && Array.isArray(result);
    const found = (isList ? result : [{ address: result, family }]) as LookupAddress[];
    for (const one of found) socket.emit("lookup", error, one.address, one.family, host);
    const isAddress = (one?: LookupAddress) => typeof one?.address === "string" && isIP(one.address) !== 0;
    const usable = found.filter((one) => isAddress(one) && (one.family === 4 || one.family === 6));
    if (error) this.#fail(error);
    else if (usable.length > 0) this.#begin(alternate(usable));
    else if (!isAddress(found[0])) this.#fail(invalidIpAddress(found[0]?.address));
    else {
      const message = `Invalid address family: ${found[0].family} ${host}:${this.options.port}`;
      this.#fail(
        Object.assign(nodeError(RangeError, "ERR_INVALID_ADDRESS_FAMILY", message), { host, port: this.options.port }),
      );
    }
  };

  /** Not at once, since a `lookup` may answer before anybody listens for errors. */
  #fail(error: Error): void {
    nextTick(() => this.#isWanted && this.socket.destroy(error));
  }

  #begin(addresses: LookupAddress[]): void {
    if (addresses.length > 1) this.socket.autoSelectFamilyAttemptedAddresses = [];
    this.socket._unrefTimer();
    this.#attempt(addresses);
  }

  #attempt([{ address }, ...rest]: LookupAddress[]): void {
    const { socket, options } = this;
    const [port, family] = [this.#port, isIP(address)];
    const next = (error: Error) => {
      this.#errors.push(error);
      if (rest.length > 0) this.#attempt(rest);
      else this.#fail(combined(this.#errors));
    };
    if (!this.#isWanted) return;
    if (socket.blockList?.check(address, `ipv${family}`)) {
      next(nodeError(Error, "ERR_IP_BLOCKED", `IP(${address}) is blocked by net.BlockList`));
      return;
    }
    socket.autoSelectFamilyAttemptedAddresses?.push(`${address}:${port}`);
    socket.emit("connectionAttempt", address, port, family);
    if (!this.#isWanted) return;

    const giveUp = () => {
      if (!this.#isWanted) return;
      socket.emit("connectionAttemptTimeout", address, port, family);
      next(connectError({ errno: errno.ETIMEDOUT }, "connect", address, port));
    };
    const timer = rest.length > 0 ? setTimeout(giveUp, this.#attemptTimeout).unref() : undefined;
    const { localAddress, localPort } = options;
    const any = family === 6 ? "::" : "0.0.0.0";
    const from = localAddress || localPort ? { address: localAddress || any, port: localPort || 0 } : null;
    const isBinding = (failure: Failure) =>
      "errno" in failure && [errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.EINVAL].includes(failure.errno);

    this.connection.connect(isIP(this.host) ? null : this.host, { address, port }, from, (failure) => {
      clearTimeout(timer);
      if (!failure) return this.connected();
      const error =
        from && isBinding(failure)
          ? connectError(failure, "bind", from.address, from.port)
          : connectError(failure, "connect", address, port);
      socket.emit("connectionAttemptFailed", address, port, family, error);
      next(error);
    });
  }
}

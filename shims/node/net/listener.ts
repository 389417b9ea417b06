// What a server listens with: its `_handle`.
import type { AddressInfo } from "node:net";
import { errno } from "../../internal/system-constants.ts";
import { hold } from "../../runtime/loop.ts";
import { type PipeConnection, TcpConnection } from "./connection.ts";
import { listenError } from "./errors.ts";
import { addressInfo, canonicalIp, isIPv4, withoutZone } from "./ip.ts";
import { ask, type Endpoint, type Failure, newId, subscribe, unsubscribe } from "./supervisor.ts";

export abstract class Listener {
  onconnection?: (failure: Failure | undefined, connection: PipeConnection) => void;
  #release?: () => void = hold();

  abstract readonly address: AddressInfo | string;

  ref(): void {
    this.#release ??= hold();
  }

  unref(): void {
    this.#release?.();
    this.#release = undefined;
  }

  hasRef(): boolean {
    return this.#release !== undefined;
  }

  close(): void {
    this.unref();
  }
}

export interface TcpOptions {
  backlog: number;
  ipv6Only: boolean;
  reusePort: boolean;
}

export class TcpListener extends Listener {
  private constructor(
    private readonly id: number,
    readonly address: AddressInfo,
  ) {
    super();
    // A wildcard may be two sockets on loopback, but looks like one that serves both families.
    const seen = (end: Endpoint) =>
      address.address === "::" && isIPv4(end.address) ? { ...end, address: `::ffff:${end.address}` } : end;
    subscribe(id, ({ accepted }) => {
      if (!accepted) return;
      const connection = new TcpConnection();
      this.onconnection?.(connection.attach(accepted.id, seen(accepted.local), seen(accepted.remote)), connection);
    });
  }

  static open(host: string | undefined, port: number, options: TcpOptions): TcpListener | Error {
    const [id, address] = [newId(), host ?? "::"];
    const outcome = ask(id, { listen: { at: { address: withoutZone(address), port }, ...options } });
    if (typeof outcome === "number") {
      return new TcpListener(id, addressInfo({ address: canonicalIp(address), port: outcome }));
    }
    const lacksIPv6 = "errno" in outcome && [errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL].includes(outcome.errno);
    return host === undefined && lacksIPv6
      ? TcpListener.open("0.0.0.0", port, options)
      : listenError(outcome, address, port);
  }

  override close(): void {
    super.close();
    unsubscribe(this.id);
    ask(this.id, "close");
  }
}

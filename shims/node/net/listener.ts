// What a server listens with: its `_handle`.
import type { AddressInfo } from "node:net";
import { bindOps } from "../../internal/core.ts";
import { notSupported } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { completeLater, hold, inThisContext } from "../../runtime/loop.ts";
import { note } from "../../runtime/output.ts";
import fs from "../fs/index.ts";
import path from "../path/index.ts";
import { PipeConnection, TcpConnection, tryPair } from "./connection.ts";
import { connectError, listenError } from "./errors.ts";
import { addressInfo, canonicalIp, isIPv4, withoutZone } from "./ip.ts";
import { ask, type Endpoint, type Failure, newId, subscribe, unsubscribe } from "./supervisor.ts";

const ops = bindOps<{ op_socket_make_nonblocking(id: number): void }>();

const MAX_PATH_BYTES = 108;
const PATHS_ARE_PRIVATE =
  "a socket path connects only the servers and clients of one snippet; to reach another program, use a TCP port";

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

const byPath = new Map<string, PathListener>();

const keyOf = (name: string) => (name.startsWith("\0") ? name : path.resolve(name));
const exists = (key: string) => !key.startsWith("\0") && fs.existsSync(key);

/** No file is made: the supervisor opens no path that a worker names. */
export class PathListener extends Listener {
  readonly #key: string;
  readonly #waiting: PipeConnection[] = [];
  readonly #accept = inThisContext(() => {
    const connection = this.#waiting.shift();
    if (connection) this.onconnection?.(undefined, connection);
  });

  private constructor(readonly address: string) {
    super();
    this.#key = keyOf(address);
    byPath.set(this.#key, this);
  }

  static open(name: string): PathListener | Error {
    const key = keyOf(name);
    if (name.length > MAX_PATH_BYTES) return listenError({ errno: errno.EINVAL }, name, -1);
    if (byPath.has(key) || exists(key)) return listenError({ errno: errno.EADDRINUSE }, name, -1);
    // libuv reports a missing directory so.
    if (!name.startsWith("\0") && !exists(path.dirname(key))) return listenError({ errno: errno.EACCES }, name, -1);
    return new PathListener(name);
  }

  static connect(name: string, client: PipeConnection): Error | undefined {
    const listener = byPath.get(keyOf(name));
    if (!listener) return unreachable(name);
    const pair = tryPair();
    if (!("ours" in pair)) return connectError(pair, "connect", name);
    ops.op_socket_make_nonblocking(pair.theirs.id);
    const accepted = new PipeConnection();
    accepted.open(pair.theirs);
    client.open(pair.ours);
    listener.#waiting.push(accepted);
    completeLater(listener.#accept);
  }

  override close(): void {
    super.close();
    byPath.delete(this.#key);
    for (const connection of this.#waiting.splice(0)) connection.close();
  }
}

function unreachable(name: string): Error {
  const failed = (number: number) => connectError({ errno: number }, "connect", name);
  if (name.length > MAX_PATH_BYTES) return failed(errno.EINVAL);
  if (exists(keyOf(name))) {
    if (!fs.statSync(name).isSocket()) return failed(errno.ENOTSOCK);
    return notSupported(`Connecting to ${name}`, PATHS_ARE_PRIVATE);
  }
  // The jail may hide a socket that is there.
  note(`nothing in this run listens at ${JSON.stringify(name)}: ${PATHS_ARE_PRIVATE}.`);
  return failed(name.startsWith("\0") ? errno.ECONNREFUSED : errno.ENOENT);
}

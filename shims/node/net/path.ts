// Sockets that have a path. They are real ones, which commands reach too, wherever a command could make one.
import { bindOps } from "../../internal/core.ts";
import { notSupported } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { completeLater, inThisContext, watch } from "../../runtime/loop.ts";
import { note } from "../../runtime/output.ts";
import { Pipe } from "../../runtime/pipe.ts";
import fs from "../fs/index.ts";
import path from "../path/index.ts";
import { PipeConnection, tryPair } from "./connection.ts";
import { connectError, listenError } from "./errors.ts";
import { Listener } from "./listener.ts";

// The last two give a pipe's id, or a negative errno.
const ops = bindOps<{
  op_socket_make_nonblocking(id: number): void;
  op_unix_socket(name: string, backlog: number): number;
  op_unix_accept(listener: number): number;
}>();

const MAX_PATH_BYTES = 108;
const BACKLOG = 511;
const CONNECTED = -1;
const PATHS_ARE_PRIVATE =
  "here a socket path connects only the servers and clients of one snippet; to reach another program, use a TCP port";

const keyOf = (name: string) => (name.startsWith("\0") ? name : path.resolve(name));
const exists = (key: string) => !key.startsWith("\0") && fs.existsSync(key);

export function listenAt(name: string): Listener | Error {
  const failed = (number: number) => listenError({ errno: number }, name, -1);
  if (name.length > MAX_PATH_BYTES) return failed(errno.EINVAL);
  const outcome = ops.op_unix_socket(keyOf(name), BACKLOG);
  if (outcome > 0) return new SocketListener(name, Pipe.adopt(outcome));
  // libuv reports a missing directory so.
  if (outcome !== -errno.EAFNOSUPPORT) return failed(outcome === -errno.ENOENT ? errno.EACCES : -outcome);
  if (inMemory.has(keyOf(name)) || exists(keyOf(name))) return failed(errno.EADDRINUSE);
  return name.startsWith("\0") || exists(path.dirname(keyOf(name))) ? new MemoryListener(name) : failed(errno.EACCES);
}

export function connectTo(name: string, client: PipeConnection): Error | undefined {
  if (name.length > MAX_PATH_BYTES) return connectError({ errno: errno.EINVAL }, "connect", name);
  const outcome = ops.op_unix_socket(keyOf(name), CONNECTED);
  if (outcome === -errno.EAFNOSUPPORT) {
    const listener = inMemory.get(keyOf(name));
    return listener ? listener.connect(client) : unreachable(name);
  }
  if (outcome < 0) return connectError({ errno: -outcome }, "connect", name);
  client.open(Pipe.adopt(outcome));
}

class SocketListener extends Listener {
  readonly #key: string;
  readonly #accept = inThisContext(() => {
    const outcome = ops.op_unix_accept(this.pipe.id);
    watch(this.pipe, "read", this.#accept);
    if (outcome === -errno.EAGAIN) return;
    const connection = new PipeConnection();
    if (outcome > 0) connection.open(Pipe.adopt(outcome));
    this.onconnection?.(outcome > 0 ? undefined : { errno: -outcome }, connection);
  });

  constructor(
    readonly address: string,
    private readonly pipe: Pipe,
  ) {
    super();
    this.#key = keyOf(address);
    // The listener itself keeps the run going.
    pipe.referenced = false;
    watch(pipe, "read", this.#accept);
  }

  override close(): void {
    super.close();
    this.pipe.close();
    if (exists(this.#key)) fs.rmSync(this.#key, { force: true });
  }
}

const inMemory = new Map<string, MemoryListener>();

/** Makes no file. It serves where commands are elsewhere, or have no Unix sockets. */
class MemoryListener extends Listener {
  readonly #key: string;
  readonly #waiting: PipeConnection[] = [];
  readonly #accept = inThisContext(() => {
    const connection = this.#waiting.shift();
    if (connection) this.onconnection?.(undefined, connection);
  });

  constructor(readonly address: string) {
    super();
    this.#key = keyOf(address);
    inMemory.set(this.#key, this);
  }

  connect(client: PipeConnection): Error | undefined {
    const pair = tryPair();
    if (!("ours" in pair)) return connectError(pair, "connect", this.address);
    ops.op_socket_make_nonblocking(pair.theirs.id);
    const accepted = new PipeConnection();
    accepted.open(pair.theirs);
    client.open(pair.ours);
    this.#waiting.push(accepted);
    completeLater(this.#accept);
  }

  override close(): void {
    super.close();
    inMemory.delete(this.#key);
    for (const connection of this.#waiting.splice(0)) connection.close();
  }
}

function unreachable(name: string): Error {
  const failed = (number: number) => connectError({ errno: number }, "connect", name);
  if (exists(keyOf(name))) {
    if (!fs.statSync(name).isSocket()) return failed(errno.ENOTSOCK);
    return notSupported(`Connecting to ${name}`, PATHS_ARE_PRIVATE);
  }
  // The jail may hide a socket that is there.
  note(`nothing in this run listens at ${JSON.stringify(name)}: ${PATHS_ARE_PRIVATE}.`);
  return failed(name.startsWith("\0") ? errno.ECONNREFUSED : errno.ENOENT);
}

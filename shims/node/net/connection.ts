// A connection is one end of a socket pair. The supervisor relays the other to a TCP socket, or it
// belongs to another socket of this run.
import type { AddressInfo } from "node:net";
import { errnoError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { completeLater, hold, unwatch, watch } from "../../runtime/loop.ts";
import { trackRequest } from "../../runtime/pending.ts";
import { Pipe } from "../../runtime/pipe.ts";
import { addressInfo, withoutZone } from "./ip.ts";
import {
  ask,
  type Endpoint,
  type Failure,
  newId,
  type Request,
  type SocketEvent,
  type SocketOption,
  subscribe,
  unsubscribe,
} from "./supervisor.ts";
import type { Done, Receiver, Transport } from "./transport.ts";

export class PipeConnection implements Transport {
  receiver?: Receiver;
  #pipe?: Pipe;
  #referenced = true;
  #reading = false;
  #writing?: { rest: Uint8Array; done: Done };
  #endTracking?: () => void;
  #readErrno?: number;
  #writeErrno?: number;

  open(pipe: Pipe): void {
    this.#pipe = pipe;
    this.#watch();
  }

  ref(): void {
    this.#referenced = true;
    this.#watch();
  }

  unref(): void {
    this.#referenced = false;
    this.#watch();
  }

  hasRef(): boolean {
    return this.#referenced;
  }

  readStart(): void {
    if (this.#reading) return;
    this.#reading = true;
    this.#watch();
    if (this.#readErrno) completeLater(this.#read);
  }

  readStop(): void {
    this.#reading = false;
    this.#watch();
  }

  write(bytes: Uint8Array, done: Done): void {
    this.#writing = { rest: bytes, done };
    this.#write();
  }

  shutdown(done: Done): void {
    this.#pipe?.shutdown();
    completeLater(done);
  }

  close(): void {
    this.#pipe?.close();
    this.#pipe = undefined;
    this.#endTracking?.();
    const cut = this.#writing;
    this.#writing = undefined;
    if (cut) completeLater(() => cut.done(errnoError(errno.ECANCELED, "write")));
  }

  /** Is told once what has arrived has been read. */
  protected failReading(number: number): void {
    this.#readErrno ??= number;
    this.#read();
  }

  /** Is told to the write that is going on, or else to the next. */
  protected failWriting(number: number): void {
    this.#writeErrno ??= number;
    this.#write();
  }

  #watch(): void {
    const pipe = this.#pipe;
    if (!pipe) return;
    pipe.referenced = this.#referenced || this.#writing !== undefined;
    unwatch(pipe);
    if (this.#reading) watch(pipe, "read", this.#read);
    if (this.#writing) watch(pipe, "write", this.#write);
  }

  readonly #read = (): void => {
    if (!this.#pipe || !this.#reading) return;
    let bytes: ReturnType<Pipe["read"]>;
    try {
      bytes = this.#pipe.read();
      if (!bytes && this.#readErrno) throw errnoError(this.#readErrno, "read");
    } catch (error) {
      this.readStop();
      this.receiver?.fail(error as Error);
      return;
    }
    this.#reading = bytes !== null;
    this.#watch();
    if (this.#readErrno) completeLater(this.#read);
    if (bytes !== undefined) this.receiver?.data(bytes);
  };

  readonly #write = (): void => {
    const writing = this.#writing;
    if (!writing) return;
    let failure: Error | undefined;
    try {
      if (!this.#pipe || this.#writeErrno) throw errnoError(this.#writeErrno ?? errno.EBADF, "write");
      const count = writing.rest.length && this.#pipe.write(writing.rest);
      if (count < writing.rest.length) {
        writing.rest = writing.rest.subarray(count);
        this.#endTracking ??= trackRequest(
          () => "a write to a socket",
          () => this.#writing !== undefined,
        );
        if (count > 0) this.receiver?.progress();
        this.#watch();
        return;
      }
    } catch (error) {
      failure = error as Error;
    }
    this.#writing = undefined;
    if (this.#pipe) this.#pipe.referenced = this.#referenced;
    writing.done(failure);
  };
}

/** A pair, or the number of the error that stood in the way. */
export function tryPair(): ReturnType<typeof Pipe.pair> | Failure {
  try {
    return Pipe.pair("duplex");
  } catch (error) {
    return { errno: -((error as NodeJS.ErrnoException).errno ?? -errno.EMFILE) };
  }
}

export class TcpConnection extends PipeConnection {
  local?: AddressInfo;
  remote?: AddressInfo;
  #id = 0;
  #delays = false;
  #abandonAttempt?: () => void;

  /** Takes up a connection that the supervisor has accepted. */
  attach(id: number, local: Endpoint, remote: Endpoint): Failure | undefined {
    const pair = tryPair();
    const outcome = "ours" in pair ? ask(id, "attach", pair.theirs) : pair;
    if (typeof outcome !== "number") {
      if ("ours" in pair) pair.ours.close();
      ask(id, "close");
      return outcome;
    }
    if ("ours" in pair) this.#establish(id, pair.ours, local, remote);
  }

  /** Gives up an earlier attempt that is still going on. `name` is the host that the address was looked up for. */
  connect(name: string | null, to: Endpoint, from: Endpoint | null, done: (failure?: Failure) => void): void {
    const plain = ({ address, port }: Endpoint) => ({ address: withoutZone(address), port });
    this.#attempt({ connect: { name, to: plain(to), from: from && plain(from) } }, done);
  }

  /** False, and nothing is begun, if `HTTPS_PROXY` and `NO_PROXY` leave this host to a direct connection. */
  tunnel(host: string, port: number, done: (failure?: Failure) => void): boolean {
    if (this.#attempt({ tunnel: { host, port } }, done) !== 0) return true;
    this.#abandonAttempt?.();
    return false;
  }

  #attempt(request: Request, done: (failure?: Failure) => void): number | Failure {
    this.#abandonAttempt?.();
    const [id, pair, letGo, end] = [newId(), tryPair(), hold(), trackRequest(() => "a new connection")];
    const release = () => {
      letGo();
      end();
    };
    const outcome = "ours" in pair ? ask(id, request, pair.theirs) : pair;
    const abandon = () => {
      this.#abandonAttempt = undefined;
      release();
      unsubscribe(id);
      if ("ours" in pair) pair.ours.close();
    };
    const settle = ({ connected, failed }: SocketEvent) => {
      if (this.#abandonAttempt !== abandon) return;
      if (connected && "ours" in pair) {
        this.#abandonAttempt = undefined;
        release();
        this.#establish(id, pair.ours, connected.local, connected.remote);
      } else {
        abandon();
      }
      done(failed);
    };
    this.#abandonAttempt = abandon;
    if (typeof outcome === "number") subscribe(id, settle);
    else completeLater(() => settle({ failed: outcome }));
    return outcome;
  }

  #establish(id: number, pipe: Pipe, local: Endpoint, remote: Endpoint): void {
    this.#id = id;
    this.local = addressInfo(local);
    this.remote = addressInfo(remote);
    subscribe(id, ({ readFailed, writeFailed }) => {
      if (writeFailed) this.failWriting(writeFailed);
      // The kernel tells of a reset once, to whichever call comes first.
      if (readFailed || writeFailed === errno.ECONNRESET) this.failReading(readFailed ?? errno.ECONNRESET);
    });
    this.open(pipe);
  }

  #set(option: SocketOption): void {
    // Node too passes over an option that a broken connection does not take.
    if (this.#id) ask(this.#id, { set: option });
  }

  setNoDelay(enable: boolean): void {
    // The supervisor has it on from the start.
    if (!enable || this.#delays) this.#set({ noDelay: enable });
    this.#delays = !enable;
  }

  setKeepAlive(enable: boolean, delaySeconds: number): void {
    this.#set({ keepAlive: { enable, delaySeconds: Math.max(0, delaySeconds) } });
  }

  setTypeOfService(value: number): void {
    this.#set({ typeOfService: value });
  }

  resetOnClose(): void {
    this.#set("resetOnClose");
  }

  override close(): void {
    this.#abandonAttempt?.();
    unsubscribe(this.#id);
    super.close();
  }
}

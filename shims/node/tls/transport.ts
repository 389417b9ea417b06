// A TLS session over a stream, as the `_handle` of a TLSSocket.
import type { Duplex } from "node:stream";
import { errnoError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { completeLater, nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { Socket } from "../net/socket.ts";
import type { Done, Receiver, Transport } from "../net/transport.ts";
import { type Agreement, engine, type Hello, type Progress, type Settings } from "./engine.ts";
import { protocolError, sslError } from "./errors.ts";

export interface Handshake {
  /** A server answers with `answerHello`. */
  greeted(hello: Hello): void;
  /** Nothing is read, and no waiting write is sent, before this has returned. */
  secured(agreement: Agreement): void;
  interrupted(): void;
  /** Something is to be sent, and the handshake has not begun. */
  needed(): void;
}

const PIECE_BYTES = 256 * 1024;
const NOTHING = new Uint8Array();

let lastId = 0;

export class TlsTransport implements Transport {
  receiver?: Receiver;
  readonly #id = ++lastId;
  /** A socket of ours is read from its handle, past any listener or encoding that it had before. */
  readonly #socket?: Socket;
  #stage: "idle" | "shaking" | "answering" | "secure" | "closed" = "idle";
  #arrived: (Uint8Array | null)[] = [];
  #isWanted = false;
  #whenSecure?: (error?: Error) => void;
  #isWriting = false;
  hasPeerEnded = false;

  constructor(
    readonly stream: Duplex,
    private readonly handshake: Handshake,
  ) {
    if (stream instanceof Socket) this.#socket = stream;
  }

  get local() {
    return this.#socket?._handle?.local;
  }

  get remote() {
    return this.#socket?._handle?.remote;
  }

  /** Node's name, which http2-wrapper, and so got, reads as it loads. */
  get _parentWrap(): Duplex {
    return this.stream;
  }

  get isWriting(): boolean {
    return this.#isWriting;
  }

  /** Takes over the reading of a stream that is connected. What comes is held until `start`. */
  takeOver(): void {
    const { stream } = this;
    const handle = this.#socket?._handle;
    if (!handle) {
      stream.pause().on("data", this.#arrive);
      stream.on("end", () => this.#arrive(null));
      return;
    }
    const progress = () => {
      this.#socket?._unrefTimer();
      this.receiver?.progress();
    };
    const data = (bytes: Uint8Array | null) => {
      progress();
      this.#arrive(bytes);
    };
    handle.receiver = { data, progress, fail: (error) => stream.destroy(error) };
    while (stream.readableLength > 0) this.#arrived.push(stream.read());
  }

  /** With settings, as the client. */
  start(client?: { settings: Settings; servername: string }): void {
    if (this.#stage !== "idle") return;
    this.#stage = "shaking";
    if (client) this.#advance(engine.op_tls_connect(this.#id, client.settings, client.servername));
    this.#catchUp();
  }

  answerHello(settings: Settings): void {
    if (this.#stage !== "answering") return;
    this.#stage = "shaking";
    this.#advance(engine.op_tls_answer_hello(this.#id, settings));
    this.#catchUp();
  }

  exportKeys(length: number, label: string, context?: Uint8Array): Buffer {
    const outcome = engine.op_tls_export_keys(this.#id, length, label, context ?? null);
    if ("Err" in outcome) throw protocolError(outcome.Err);
    return Buffer.from(outcome.Ok);
  }

  #catchUp(): void {
    for (const bytes of this.#arrived.splice(0)) this.#arrive(bytes);
    this.#regulate();
  }

  #regulate(): void {
    const flows = this.#stage === "shaking" || (this.#stage === "secure" && this.#isWanted && !this.hasPeerEnded);
    const handle = this.#socket?._handle;
    if (handle) handle[flows ? "readStart" : "readStop"]();
    else if (this.#stage !== "closed") this.stream[flows ? "resume" : "pause"]();
  }

  readonly #arrive = (bytes: Uint8Array | null): void => {
    if (this.#stage === "closed" || this.hasPeerEnded) return;
    if (this.#stage === "idle" || this.#stage === "answering") this.#arrived.push(bytes);
    else if (bytes === null) this.#end();
    else if (!(bytes instanceof Uint8Array)) this.receiver?.fail(sslError("bad data", "the stream must carry bytes"));
    else this.#advance(engine.op_tls_receive(this.#id, bytes), bytes);
  };

  #end(): void {
    this.hasPeerEnded = true;
    if (this.#stage === "secure") this.receiver?.data(null);
    else if (this.#stage !== "closed") this.handshake.interrupted();
  }

  #advance({ toSend, hello, isSecure, plaintext, hasEnded, failure }: Progress, received?: Uint8Array): void {
    if (toSend && this.stream.writable) this.stream.write(toSend);
    if (hello) {
      this.#stage = "answering";
      this.#regulate();
      this.handshake.greeted(hello);
      return;
    }
    if (isSecure && this.#stage === "shaking" && (!failure || plaintext)) this.#finishHandshake();
    if (plaintext && this.#stage === "secure") this.receiver?.data(plaintext);
    if (failure) {
      const isHttp = /^(GET|POST|PUT|HEAD) /.test(String.fromCharCode(...(received ?? NOTHING).subarray(0, 5)));
      this.receiver?.fail(isHttp ? sslError("http request") : protocolError(failure));
    } else if (hasEnded) {
      this.#end();
    }
  }

  #finishHandshake(): void {
    const agreement = engine.op_tls_agreement(this.#id);
    this.#stage = "secure";
    if (agreement) this.handshake.secured(agreement);
    if (this.#stage !== "secure") return;
    this.#regulate();
    this.#release();
  }

  #release(error?: Error): void {
    const waiting = this.#whenSecure;
    this.#whenSecure = undefined;
    waiting?.(error);
  }

  readStart(): void {
    if (this.#isWanted) return;
    this.#isWanted = true;
    if (this.#stage === "secure") this.#regulate();
  }

  readStop(): void {
    this.#isWanted = false;
    if (this.#stage === "secure") this.#regulate();
  }

  write(bytes: Uint8Array, done: Done): void {
    if (this.#stage === "closed") {
      done(errnoError(errno.ECANCELED, "write"));
    } else if (this.#stage !== "secure") {
      this.#whenSecure = (error) => (error ? completeLater(() => done(error)) : this.write(bytes, done));
      if (this.#stage === "idle") this.handshake.needed();
    } else {
      this.#isWriting = true;
      this.#send(bytes.subarray(0, PIECE_BYTES), false, (error) => {
        this.#isWriting = false;
        this.receiver?.progress();
        if (error || bytes.length <= PIECE_BYTES) done(error);
        else this.write(bytes.subarray(PIECE_BYTES), done);
      });
    }
  }

  #send(plaintext: Uint8Array, isLast: boolean, done: Done): void {
    const { toSend, failure } = engine.op_tls_send(this.#id, plaintext, isLast);
    if (failure) nextTick(done, protocolError(failure));
    else if (!this.stream.writable) nextTick(done, errnoError(errno.EPIPE, "write"));
    else if (toSend) this.stream.write(toSend, done);
    else nextTick(done);
  }

  shutdown(done: Done): void {
    if (this.#stage === "closed") {
      done();
    } else if (this.#stage !== "secure") {
      this.#whenSecure = () => this.shutdown(done);
      if (this.#stage === "idle") this.handshake.needed();
    } else {
      // A peer that has gone already needs no farewell.
      this.#send(NOTHING, true, (error) => (error ? done() : this.stream.end(() => done())));
    }
  }

  close(): void {
    this.#stage = "closed";
    engine.op_tls_close(this.#id);
    this.#release(errnoError(errno.ECANCELED, "write"));
    this.stream.destroy();
  }

  setNoDelay(enable: boolean): void {
    this.#socket?.setNoDelay(enable);
  }

  setKeepAlive(enable: boolean, delaySeconds: number): void {
    this.#socket?.setKeepAlive(enable, delaySeconds * 1000);
  }

  ref(): void {
    this.#socket?.ref();
  }

  unref(): void {
    this.#socket?.unref();
  }
}

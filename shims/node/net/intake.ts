// Brings what a transport receives to its socket: into the stream, or into the `onread` buffer.
import type { OnReadOpts } from "node:net";
import { completeLater } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import type { Socket } from "./socket.ts";
import type { Receiver, Transport } from "./transport.ts";

export class Intake implements Receiver {
  bytesRead = 0;
  readonly #socket: Socket;
  readonly #onread?: OnReadOpts;
  #buffer?: Uint8Array;
  /** Received, and not yet given to `onread`. */
  #held?: Uint8Array;
  #paused = false;
  #wanted = false;

  constructor(socket: Socket, onread?: OnReadOpts) {
    this.#socket = socket;
    const hasBuffer = onread?.buffer instanceof Uint8Array || typeof onread?.buffer === "function";
    if (hasBuffer && typeof onread.callback === "function") this.#onread = onread;
  }

  attach(transport: Transport): void {
    this.#socket._handle = transport;
    transport.receiver = this;
    this.bytesRead = 0;
    this.#nextBuffer();
    // The stream does not ask again while its last request is unanswered.
    if (this.#wanted) transport.readStart();
  }

  start(): void {
    this.#wanted = true;
    if (!this.#held && !this.#paused) this.#socket._handle?.readStart();
  }

  pauseOnread(): void {
    if (!this.#onread) return;
    this.#paused = true;
    this.#socket._handle?.readStop();
  }

  resumeOnread(): void {
    if (!this.#onread || !this.#paused) return;
    this.#paused = false;
    completeLater(() => this.#deliver());
  }

  data(bytes: Uint8Array | null): void {
    const socket = this.#socket;
    this.progress();
    this.bytesRead += bytes?.length ?? 0;
    if (bytes && this.#onread) {
      this.#held = bytes;
      this.#deliver();
      return;
    }
    this.#wanted = false;
    const hasRoom = socket.push(bytes && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    // Ends a stream that nobody reads, if nothing is left in it.
    if (bytes === null) socket.read(0);
    else if (!hasRoom && !this.#wanted) socket._handle?.readStop();
  }

  fail(error: Error): void {
    this.#socket.destroy(error);
  }

  progress(): void {
    this.#socket._unrefTimer();
  }

  #nextBuffer(): void {
    const source = this.#onread?.buffer;
    const buffer = typeof source === "function" ? source() : source;
    if (buffer instanceof Uint8Array) this.#buffer = buffer;
  }

  #deliver(): void {
    while (this.#held && this.#buffer?.length && !this.#paused && !this.#socket.destroyed) {
      const piece = this.#held.subarray(0, this.#buffer.length);
      this.#held = piece.length < this.#held.length ? this.#held.subarray(piece.length) : undefined;
      this.#buffer.set(piece);
      if (this.#onread?.callback.call(this.#socket, piece.length, this.#buffer) === false) this.pauseOnread();
      this.#nextBuffer();
    }
    this.start();
  }
}

import { Duplex } from "../stream/index.ts";
import type { HttpSocket } from "./socket.ts";

/** Stands for the socket of an upgrade whose request still has a body to come. It reads what follows that body. */
export class UpgradeStream extends Duplex {
  readonly #socket: HttpSocket;

  constructor(socket: HttpSocket) {
    super({ allowHalfOpen: socket.allowHalfOpen });
    this.#socket = socket;
    socket.on("error", (error) => this.destroy(error));
    socket.on("close", () => this.destroy());
    socket.on("end", () => this.push(null));
  }

  takeOver(head: Buffer): void {
    this.#socket.on("data", (chunk) => {
      if (!this.push(chunk)) this.#socket.pause();
    });
    if (head.length > 0) this.push(head);
    this.#socket.resume();
  }

  override _read(): void {
    this.#socket.resume();
  }

  override _write(chunk: Buffer, _encoding: string, callback: (error?: Error | null) => void): void {
    this.#socket.write(chunk, callback);
  }

  override _final(callback: () => void): void {
    this.#socket.end(callback);
  }

  override _destroy(error: Error | null, callback: (error: Error | null) => void): void {
    this.#socket.destroy();
    callback(error);
  }
}

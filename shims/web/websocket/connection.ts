// An open WebSocket connection: messages in order, pings, and the closing handshake.
import { Buffer } from "../../node/buffer/index.ts";
import type { HttpSocket } from "../../node/http/socket.ts";
import { clearTimeout, setTimeout, type Timeout } from "../../node/timers/index.ts";
import { Blob, TextDecoder } from "../standard.ts";
import { CloseCode, encodeFrame, type Message, MessageReader, Opcode, ProtocolError } from "./frames.ts";

export interface Ending {
  code: number;
  reason: string;
  /** Absent when both sides said goodbye. */
  error?: Error;
}

export interface Observer {
  message(data: string | Buffer): void;
  closing(): void;
  closed(ending: Ending): void;
}

/** How long the server may take to close the socket once we have sent our close frame. */
const CLOSE_TIMEOUT_MS = 30_000;

const isAllowedOnWire = (code: number) =>
  (code >= 1000 && code <= 1014 && (code < 1004 || code > 1006)) || (code >= 3000 && code <= 4999);

function closePayload(code: number, reason: string): Buffer {
  if (code === CloseCode.none) return Buffer.alloc(0);
  return Buffer.concat([Buffer.from([code >> 8, code & 0xff]), Buffer.from(reason)]);
}

export class Connection {
  readonly #socket: HttpSocket;
  readonly #observer: Observer;
  readonly #reader = new MessageReader();
  readonly #decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  /** Set while a Blob is being read, which holds up all that is sent after it. */
  #backlog: Promise<void> | undefined;
  #closeTimer: Timeout | undefined;
  #ending: Ending | undefined;

  constructor(socket: HttpSocket, observer: Observer) {
    this.#socket = socket;
    this.#observer = observer;
    socket.on("data", (chunk) => this.#read(chunk as Buffer));
    socket.on("error", (error) => this.#lose(error));
    socket.on("close", () => {
      clearTimeout(this.#closeTimer);
      observer.closed(this.#lose(new Error("The connection closed without a close frame.")));
    });
  }

  send(opcode: number, data: Uint8Array | Blob, sent?: () => void): void {
    const write = (frame: Buffer) => void (this.#socket.writable && this.#socket.write(frame, sent));
    // Encoded at once, since the caller may change its bytes afterwards.
    const frame =
      data instanceof Blob ? data.bytes().then((bytes) => encodeFrame(opcode, bytes)) : encodeFrame(opcode, data);
    if (!this.#backlog && !(frame instanceof Promise)) {
      write(frame);
      return;
    }
    const backlog: Promise<void> = Promise.all([frame, this.#backlog]).then(
      ([bytes]) => {
        if (this.#backlog === backlog) this.#backlog = undefined;
        write(bytes);
      },
      (error) => void this.#socket.destroy(error),
    );
    this.#backlog = backlog;
  }

  close(code: number, reason: string, sent?: () => void): void {
    if (this.#closeTimer) {
      sent?.();
      return;
    }
    this.#closeTimer = setTimeout(() => this.#socket.destroy(), CLOSE_TIMEOUT_MS).unref();
    this.send(Opcode.close, closePayload(code, reason), sent);
    this.#observer.closing();
  }

  #lose(error: Error): Ending {
    this.#ending ??= { code: CloseCode.abnormal, reason: "", error };
    return this.#ending;
  }

  #read(chunk: Buffer): void {
    if (this.#ending) return;
    try {
      for (const message of this.#reader.read(chunk)) {
        this.#handle(message);
        if (this.#ending) return;
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.#lose(error);
      this.close(error.closeCode, "", () => this.#socket.destroy());
    }
  }

  #handle({ opcode, payload }: Message): void {
    if (opcode === Opcode.text) this.#observer.message(this.#decode(payload));
    else if (opcode === Opcode.binary) this.#observer.message(payload);
    else if (opcode === Opcode.close) this.#answerClose(payload);
    else if (opcode === Opcode.ping && !this.#closeTimer) this.send(Opcode.pong, payload);
  }

  #answerClose(payload: Buffer): void {
    const code = payload.length < 2 ? CloseCode.none : payload.readUInt16BE(0);
    if (payload.length > 0 && !isAllowedOnWire(code)) throw new ProtocolError("Invalid close code");
    this.#ending = { code, reason: this.#decode(payload.subarray(2)) };
    this.close(code, "");
  }

  #decode(bytes: Buffer): string {
    try {
      return this.#decoder.decode(bytes);
    } catch {
      throw new ProtocolError("Received invalid UTF-8 in text frame.", CloseCode.invalidText);
    }
  }
}

// One request and its response, carried out by the supervisor.

import { bindOps } from "../../internal/core.ts";
import { denialError } from "../../internal/denial.ts";
import { checksCertificates } from "../../node/tls/environment.ts";
import { type FetchEvent, onEvent } from "../../runtime/events.ts";
import { hold, watch } from "../../runtime/loop.ts";
import { trackRequest } from "../../runtime/pending.ts";
import { Pipe } from "../../runtime/pipe.ts";
import { toCause } from "./failure.ts";
import type { Pair } from "./header-list.ts";
import type { Bytes, Source } from "./source.ts";

export interface Outgoing {
  method: string;
  url: string;
  headers: Pair[];
  contentLength: number | null;
}

export type Head = Extract<FetchEvent, { head: unknown }>["head"];

const ops = bindOps<{
  op_fetch(id: number, request: Outgoing & { hasBody: boolean; checksCertificates: boolean }, socket: number): void;
}>();

/** A fast peer must not keep timers and other I/O from their turn. */
const CHUNKS_PER_TURN = 16;

const running = new Map<number, Exchange>();
let lastId = 0;

onEvent("fetch", ({ id, event }) => running.get(id)?.receive(event));

export class Exchange {
  readonly #id = ++lastId;
  readonly #pipe: Pipe;
  readonly #signal: AbortSignal | null;
  readonly #describe: () => string;
  #upload: Source | null;
  #head?: Head;
  /** What was left in the pipe when the exchange ended. */
  #rest: Bytes[] = [];
  #failure?: { cause: unknown };
  #chunksThisTurn = 0;
  #wake?: () => void;
  readonly #abort = () => this.cancel(this.#signal?.reason);

  constructor(request: Outgoing, upload: Source | null, signal: AbortSignal | null) {
    const { ours, theirs } = Pipe.pair("duplex");
    this.#pipe = ours;
    this.#describe = () => `a request to ${new URL(request.url).host}`;
    this.#upload = upload;
    this.#signal = signal;
    const checks = !request.url.startsWith("https:") || checksCertificates();
    ops.op_fetch(this.#id, { ...request, hasBody: upload !== null, checksCertificates: checks }, theirs.id);
    running.set(this.#id, this);
    signal?.addEventListener("abort", this.#abort);
    if (upload) this.#send(upload, request.contentLength).catch((cause) => this.#end({ cause }));
  }

  async head(): Promise<Head> {
    while (!this.#head) {
      if (this.#failure) throw this.#failure.cause;
      await this.#change();
    }
    return this.#head;
  }

  /** The next piece of the response's body. It is `null` only once the supervisor says that all was sent. */
  async read(): Promise<Bytes | null> {
    while (!this.#pipe.closed) {
      const chunk = ++this.#chunksThisTurn > CHUNKS_PER_TURN ? undefined : this.#readPipe();
      if (chunk) return chunk;
      if (chunk === undefined) watch(this.#pipe, "read", () => this.#wake?.());
      await this.#change();
      this.#chunksThisTurn = 0;
    }
    const chunk = this.#rest.shift();
    if (!chunk && this.#failure) throw this.#failure.cause;
    return chunk ?? null;
  }

  cancel(reason?: unknown): void {
    this.#rest = [];
    this.#end({ cause: reason });
  }

  receive(event: FetchEvent): void {
    if (event !== "complete" && "head" in event) {
      this.#head = event.head;
      this.#wake?.();
      return;
    }
    // Frees the descriptor even if nobody reads the body. The socket's buffer bounds what is kept.
    for (let chunk = this.#readPipe(); chunk; chunk = this.#readPipe()) this.#rest.push(chunk);
    if (event === "complete") this.#end();
    else this.#end({ cause: "failed" in event ? toCause(event.failed) : denialError(event.denied, "connect") });
  }

  #readPipe(): Bytes | null | undefined {
    try {
      return this.#pipe.read();
    } catch {
      // The supervisor closed its end with some of the upload unread. Its last event tells the rest.
      return null;
    }
  }

  /** Only this keeps the run going, so a body that nobody reads does not. */
  #change(): Promise<void> {
    const [release, end] = [hold(), trackRequest(this.#describe)];
    return new Promise((resolve) => {
      this.#wake = () => {
        release();
        end();
        resolve();
      };
    });
  }

  #end(failure?: { cause: unknown }): void {
    if (!running.delete(this.#id)) return;
    this.#failure = failure;
    this.#pipe.close();
    this.#signal?.removeEventListener("abort", this.#abort);
    this.#wake?.();
    // The fetch has its outcome already, so an error from stopping the upload has nowhere to go.
    Promise.resolve(this.#upload?.cancel(failure?.cause)).catch(() => {});
    this.#upload = null;
  }

  async #send(upload: Source, length: number | null): Promise<void> {
    let sent = 0;
    let chunks = 0;
    for (let chunk = await upload.read(); chunk; chunk = await upload.read()) {
      sent += chunk.length;
      if (length !== null && sent > length) break;
      if (++chunks % CHUNKS_PER_TURN === 0) await this.#writable();
      if (!(await this.#write(chunk))) return;
    }
    this.#upload = null;
    if (length !== null && sent !== length) throw lengthMismatch();
    if (!this.#pipe.closed) this.#pipe.shutdown();
  }

  /** False once the supervisor takes no more, which it explains in an event. */
  async #write(chunk: Bytes): Promise<boolean> {
    for (let rest = chunk; !this.#pipe.closed; await this.#writable()) {
      try {
        rest = rest.subarray(this.#pipe.write(rest));
      } catch {
        break;
      }
      if (rest.length === 0) return true;
    }
    return false;
  }

  /** Never settles if the exchange ends first. */
  #writable(): Promise<void> {
    return new Promise((resolve) => {
      if (!this.#pipe.closed) watch(this.#pipe, "write", resolve);
    });
  }
}

export function lengthMismatch(): Error {
  const message = "Request body length does not match content-length header";
  return toCause({ code: "UND_ERR_REQ_CONTENT_LENGTH_MISMATCH", message });
}

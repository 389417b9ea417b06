// One request and its response, carried out by a dispatcher of the undici package. Its sockets are
// those of node:net, so the policy holds as for any other.
import type { Head, Outgoing } from "./exchange.ts";
import type { Pair } from "./header-list.ts";
import type { Bytes, Source } from "./source.ts";

export interface Dispatcher {
  dispatch(options: object, handler: object): unknown;
}

interface Controller {
  abort(reason: unknown): void;
  pause(): void;
  resume(): void;
}

async function* chunksOf(source: Source): AsyncGenerator<Bytes> {
  for (let chunk = await source.read(); chunk; chunk = await source.read()) yield chunk;
}

export class DispatchedExchange {
  readonly #head = Promise.withResolvers<Head>();
  readonly #chunks: Bytes[] = [];
  readonly #signal: AbortSignal | null;
  #controller?: Controller;
  #ending?: { cause: unknown } | "complete";
  #wake?: () => void;
  readonly #abort = () => this.cancel(this.#signal?.reason);

  constructor(dispatcher: Dispatcher, request: Outgoing, upload: Source | null, signal: AbortSignal | null) {
    const { origin, pathname, search } = new URL(request.url);
    const headers = Object.fromEntries(request.headers);
    if (request.contentLength !== null) headers["content-length"] = `${request.contentLength}`;
    const body = upload && chunksOf(upload);
    this.#signal = signal;
    signal?.addEventListener("abort", this.#abort);
    dispatcher.dispatch({ origin, path: pathname + search, method: request.method, headers, body }, this.#handler());
  }

  head(): Promise<Head> {
    return this.#head.promise;
  }

  async read(): Promise<Bytes | null> {
    while (this.#chunks.length === 0 && !this.#ending) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        this.#controller?.resume();
      });
    }
    const chunk = this.#chunks.shift();
    if (!chunk && typeof this.#ending === "object") throw this.#ending.cause;
    return chunk ?? null;
  }

  cancel(reason?: unknown): void {
    this.#chunks.length = 0;
    if (this.#end({ cause: reason })) this.#controller?.abort(reason);
  }

  /** Has the callbacks of undici 7 and later, and in their terms those of the versions before. */
  #handler(): object {
    const handler = {
      onRequestStart: (controller: Controller) => {
        this.#controller = controller;
        if (typeof this.#ending === "object") controller.abort(this.#ending.cause);
      },
      onResponseStart: (_: unknown, status: number, fields: Record<string, string | string[]>, reason = "") => {
        const pairs = Object.entries(fields).flatMap(([name, all]) => [all].flat().map((one): Pair => [name, one]));
        this.#receiveHead(status, reason, pairs);
      },
      onResponseData: (_: unknown, chunk: Uint8Array) => {
        // On resuming, the parser reports an empty piece. To pause for that would never end.
        if (chunk.length === 0) return;
        this.#chunks.push(new Uint8Array(chunk));
        this.#controller?.pause();
        this.#wake?.();
      },
      onResponseEnd: () => void this.#end("complete"),
      onResponseError: (_: unknown, cause: unknown) => void this.#end({ cause }),

      onConnect: (abort: Controller["abort"]) => handler.onRequestStart({ abort, pause() {}, resume() {} }),
      onHeaders: (status: number, raw: Buffer[], resume: () => void, reason = "") => {
        if (this.#controller) this.#controller.resume = resume;
        const words = raw.map((word) => word.toString("latin1"));
        const pairs = words.flatMap((name, at): Pair[] => (at % 2 ? [] : [[name.toLowerCase(), words[at + 1]]]));
        this.#receiveHead(status, reason, pairs);
      },
      onData: (chunk: Uint8Array) => {
        handler.onResponseData(null, chunk);
        return chunk.length === 0;
      },
      onComplete: () => handler.onResponseEnd(),
      onError: (cause: unknown) => handler.onResponseError(null, cause),
    };
    return handler;
  }

  #receiveHead(status: number, reason: string, headers: Pair[]): void {
    if (status >= 200) this.#head.resolve({ status, reason, headers });
  }

  /** False if it had ended already. */
  #end(ending: { cause: unknown } | "complete"): boolean {
    if (this.#ending) return false;
    this.#ending = ending;
    if (ending !== "complete") this.#head.reject(ending.cause);
    this.#signal?.removeEventListener("abort", this.#abort);
    this.#wake?.();
    return true;
  }
}

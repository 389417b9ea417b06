// The WHATWG WebSocket client.
import { notSupported } from "../../internal/errors.ts";
import { Buffer } from "../../node/buffer/index.ts";
import type { ClientRequest } from "../../node/http/request.ts";
import { isAnyArrayBuffer } from "../../node/util/types.ts";
import { Headers } from "../fetch/headers.ts";
import { defineInterface, isObject, isToken, requireArguments, toUSVString } from "../fetch/webidl.ts";
import { Blob, CloseEvent, DOMException, ErrorEvent, Event, EventTarget, MessageEvent, URL } from "../standard.ts";
import { Connection, type Ending } from "./connection.ts";
import { CloseCode, Opcode } from "./frames.ts";
import { type Offer, shakeHands } from "./handshake.ts";

type Handler = ((event: Event) => unknown) | null;
type Protocols = string | Iterable<string>;

interface Init {
  protocols?: Protocols;
  headers?: ConstructorParameters<typeof Headers>[0];
  dispatcher?: unknown;
}

const STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };
const MAX_REASON_BYTES = 123;

const syntaxError = (message: string) => new DOMException(message, "SyntaxError");

function parseUrl(input: unknown): URL {
  const url = URL.parse(toUSVString(input));
  if (!url) throw syntaxError("TypeError: Invalid URL");
  url.protocol = url.protocol.replace(/^http/, "ws");
  if (url.protocol !== "ws:" && url.protocol !== "wss:") throw syntaxError("expected a ws: or wss: url");
  if (url.href.includes("#")) throw syntaxError("hash");
  return url;
}

function readOffer(input: unknown, second: Protocols | Init | null = []): Offer {
  const url = parseUrl(input);
  const isInit = second === null || (isObject(second) && !(Symbol.iterator in second));
  const { protocols: given = [], headers, dispatcher } = (isInit ? { ...second } : { protocols: second }) as Init;
  if (dispatcher) throw notSupported("WebSocket's dispatcher option", "leave it out, or use the ws package");
  const protocols = (isObject(given) ? [...given] : [given]).map(String);
  const isUnique = new Set(protocols.map((name) => name.toLowerCase())).size === protocols.length;
  if (!isUnique || !protocols.every(isToken)) throw syntaxError("Invalid Sec-WebSocket-Protocol value");
  return { url, protocols, headers: Object.fromEntries(new Headers(headers)) };
}

function toPayload(data: unknown): [opcode: number, payload: Uint8Array | Blob] {
  if (data instanceof Blob) return [Opcode.binary, data];
  if (isAnyArrayBuffer(data)) return [Opcode.binary, new Uint8Array(data as ArrayBuffer)];
  if (ArrayBuffer.isView(data)) return [Opcode.binary, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)];
  return [Opcode.text, Buffer.from(`${data}`)];
}

export class WebSocket extends EventTarget {
  readonly #url: URL;
  readonly #handshake: ClientRequest;
  readonly #handlers = new Map<string, { handler: Handler; listener(event: Event): void }>();
  #connection: Connection | undefined;
  #state = STATES.CONNECTING;
  #protocol = "";
  #binaryType: "blob" | "arraybuffer" = "blob";
  #bufferedAmount = 0;

  constructor(...args: [url: string | URL, protocols?: Protocols | Init]) {
    super();
    requireArguments(args, 1, "WebSocket constructor");
    const offer = readOffer(...args);
    this.#url = offer.url;
    this.#handshake = shakeHands(offer, {
      failed: (error) => this.#closed({ code: CloseCode.abnormal, reason: "", error }),
      opened: (socket, protocol) => {
        this.#connection = new Connection(socket, {
          message: (data) => this.#received(data),
          closing: () => {
            this.#state = STATES.CLOSING;
          },
          closed: (ending) => this.#closed(ending),
        });
        this.#protocol = protocol;
        this.#state = STATES.OPEN;
        this.dispatchEvent(new Event("open"));
      },
    });
  }

  close(code?: number, reason?: string): void {
    const status = code === undefined ? undefined : Math.round(Number(code));
    if (status !== undefined && status !== 1000 && !(status >= 3000 && status <= 4999)) {
      throw new DOMException("invalid code", "InvalidAccessError");
    }
    const text = reason === undefined ? "" : toUSVString(reason);
    const size = Buffer.byteLength(text);
    if (size > MAX_REASON_BYTES) throw syntaxError(`Reason must be less than 123 bytes; received ${size}`);
    if (this.#state >= STATES.CLOSING) return;
    this.#state = STATES.CLOSING;
    if (this.#connection) this.#connection.close(status ?? (text ? 1000 : CloseCode.none), text);
    else this.#handshake.destroy(new Error("Connection was closed before it was established."));
  }

  send(...args: [data: unknown]): void {
    requireArguments(args, 1, "WebSocket.send");
    if (this.#state === STATES.CONNECTING) throw new DOMException("Sent before connected.", "InvalidStateError");
    if (this.#state !== STATES.OPEN) return;
    const [opcode, payload] = toPayload(args[0]);
    const size = payload instanceof Blob ? payload.size : payload.length;
    this.#bufferedAmount += size;
    this.#connection?.send(opcode, payload, () => {
      this.#bufferedAmount -= size;
    });
  }

  get readyState(): number {
    return this.#state;
  }

  get bufferedAmount(): number {
    return this.#bufferedAmount;
  }

  get url(): string {
    return this.#url.href;
  }

  /** None is offered. */
  get extensions(): string {
    return "";
  }

  get protocol(): string {
    return this.#protocol;
  }

  get binaryType(): string {
    return this.#binaryType;
  }

  set binaryType(type) {
    this.#binaryType = type === "arraybuffer" ? type : "blob";
  }

  #setHandler(type: string, handler: Handler): void {
    const slot = this.#handlers.get(type) ?? { handler, listener: (event) => void slot.handler?.call(this, event) };
    slot.handler = typeof handler === "function" ? handler : null;
    this.#handlers.set(type, slot);
    if (slot.handler) this.addEventListener(type, slot.listener);
    else this.removeEventListener(type, slot.listener);
  }

  #received(message: string | Buffer): void {
    if (this.#state !== STATES.OPEN) return;
    const binary = (bytes: Uint8Array<ArrayBuffer>) => (this.#binaryType === "blob" ? new Blob([bytes]) : bytes.buffer);
    const data = typeof message === "string" ? message : binary(new Uint8Array(message));
    this.dispatchEvent(new MessageEvent("message", { data, origin: this.#url.origin }));
  }

  #closed({ code, reason, error }: Ending): void {
    if (this.#state === STATES.CLOSED) return;
    this.#state = STATES.CLOSED;
    if (error) {
      // Node leaves these empty. A refusal by the policy must be able to say what to do.
      const { message } = error;
      this.dispatchEvent(new ErrorEvent("error", { message, error: new TypeError(message, { cause: error }) }));
    }
    this.dispatchEvent(new CloseEvent("close", { code, reason, wasClean: !error }));
  }

  static {
    for (const type of ["open", "error", "close", "message"]) {
      Object.defineProperty(WebSocket.prototype, `on${type}`, {
        configurable: true,
        get(this: WebSocket) {
          return this.#handlers.get(type)?.handler ?? null;
        },
        set(this: WebSocket, handler: Handler) {
          this.#setHandler(type, handler);
        },
      });
    }
  }
}

defineInterface(WebSocket, "WebSocket");
for (const [name, value] of Object.entries(STATES)) {
  for (const owner of [WebSocket, WebSocket.prototype]) Object.defineProperty(owner, name, { value, enumerable: true });
}

import type { InspectOptions } from "node:util";
import { core } from "../../internal/core.ts";
import { Body, type BodyInit, extractBody } from "./body.ts";
import { HeaderList } from "./header-list.ts";
import { toHeaderList } from "./headers.ts";
import { Message, type MessageState } from "./message.ts";
import { defineInterface, INSPECT, pick, requireArguments, show, toByteString, toDictionary, toURL } from "./webidl.ts";

export interface ResponseState extends MessageState {
  type: globalThis.Response["type"];
  url: string;
  redirected: boolean;
  status: number;
  statusText: string;
}

export const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
export const BODILESS_STATUSES = [101, 204, 205, 304];
const SHOWN = ["status", "statusText", "headers", "body", "bodyUsed", "ok", "redirected", "type", "url"] as const;

const toStatus = (given: unknown) => Number(given) & 0xffff;

function toState(content: { body: Body; type?: string } | null, options?: ResponseInit): ResponseState {
  const init = toDictionary(options, "Response constructor");
  const status = init.status === undefined ? 200 : toStatus(init.status);
  if (status < 200 || status > 599)
    throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
  const statusText = init.statusText === undefined ? "" : toByteString(init.statusText);
  if (/[^\t -~\x80-\xff]/.test(statusText)) throw new TypeError("Invalid statusText");
  if (content && BODILESS_STATUSES.includes(status)) {
    throw new TypeError(`Response constructor: Invalid response status code ${status}`);
  }
  const headers = toHeaderList(init.headers);
  if (content?.type) headers.setIfAbsent("content-type", content.type);
  return { type: "default", url: "", redirected: false, status, statusText, headers, body: content?.body ?? null };
}

function immutable(headers: HeaderList): HeaderList {
  headers.immutable = true;
  return headers;
}

/** A response with fields that the constructor does not take, or would refuse. */
export let responseWith: (state: Partial<ResponseState>) => Response;

export class Response extends Message implements globalThis.Response {
  readonly #state: ResponseState;

  static {
    responseWith = (state) => {
      const response = new Response();
      Object.assign(response.#state, state);
      return response;
    };
  }

  static error(): Response {
    return responseWith({ type: "error", status: 0, headers: immutable(new HeaderList()) });
  }

  static json(...args: [data: unknown, init?: ResponseInit]): Response {
    requireArguments(args, 1, "Response.json");
    const text = JSON.stringify(args[0]);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    return responseWith(toState({ body: new Body(core.encode(text)), type: "application/json" }, args[1]));
  }

  static redirect(...args: [url: string | URL, status?: number]): Response {
    requireArguments(args, 1, "Response.redirect");
    const { href } = toURL(args[0]);
    const status = args[1] === undefined ? 302 : toStatus(args[1]);
    if (!REDIRECT_STATUSES.includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return responseWith({ status, headers: immutable(new HeaderList([["location", href]])) });
  }

  constructor(body: BodyInit = null, init?: ResponseInit) {
    const state = toState(body === null ? null : extractBody(body), init);
    super(state);
    this.#state = state;
  }

  get type() {
    return this.#state.type;
  }

  get url() {
    return this.#state.url;
  }

  get redirected() {
    return this.#state.redirected;
  }

  get status() {
    return this.#state.status;
  }

  get ok() {
    return this.#state.status >= 200 && this.#state.status <= 299;
  }

  get statusText() {
    return this.#state.statusText;
  }

  clone(): Response {
    const { body, headers } = this.#state;
    if (body?.unusable) throw new TypeError("Response.clone: Body has already been consumed.");
    const copy = headers.immutable ? headers : headers.copy();
    return responseWith({ ...this.#state, headers: copy, body: body?.clone() ?? null });
  }

  [INSPECT](_depth: number, options: InspectOptions): string {
    return show("Response", pick(this, SHOWN), options);
  }
}

defineInterface(Response, "Response");

import type { InspectOptions } from "node:util";
import { inspect } from "../../node/util/inspect.ts";
import { invalidURL } from "../node-errors.ts";
import { AbortSignal, URL } from "../standard.ts";
import { Body, extractBody } from "./body.ts";
import type { Dispatcher } from "./dispatched.ts";
import { toHeaderList } from "./headers.ts";
import { Message, type MessageState } from "./message.ts";
import {
  defineInterface,
  INSPECT,
  isObject,
  isToken,
  pick,
  requireArguments,
  show,
  toByteString,
  toChoice,
  toDictionary,
  toURL,
} from "./webidl.ts";

export type RequestInput = string | URL | Request;

const CHOICES = {
  cache: ["default", "no-store", "reload", "no-cache", "force-cache", "only-if-cached"],
  credentials: ["omit", "same-origin", "include"],
  duplex: ["half"],
  mode: ["navigate", "same-origin", "no-cors", "cors"],
  priority: ["high", "low", "auto"],
  redirect: ["follow", "manual", "error"],
  referrerPolicy: [
    "",
    "no-referrer",
    "no-referrer-when-downgrade",
    "same-origin",
    "origin",
    "strict-origin",
    "origin-when-cross-origin",
    "strict-origin-when-cross-origin",
    "unsafe-url",
  ],
} as const;

type Choices = { -readonly [Name in keyof typeof CHOICES]: (typeof CHOICES)[Name][number] };

export interface RequestState extends MessageState, Choices {
  url: URL;
  method: string;
  /** A URL, "about:client", or "" for none. */
  referrer: string;
  integrity: string;
  keepalive: boolean;
  signal: AbortSignal | null;
  dispatcher?: Dispatcher;
}

const DEFAULTS: Omit<RequestState, "url" | "headers"> = {
  method: "GET",
  body: null,
  signal: null,
  referrer: "about:client",
  integrity: "",
  keepalive: false,
  cache: "default",
  credentials: "same-origin",
  duplex: "half",
  mode: "cors",
  priority: "auto",
  redirect: "follow",
  referrerPolicy: "",
};

function toMethod(given: unknown): string {
  const method = toByteString(given);
  if (!isToken(method)) throw new TypeError(`'${method}' is not a valid HTTP method.`);
  if (/^(connect|trace|track)$/i.test(method)) throw new TypeError(`'${method}' HTTP method is unsupported.`);
  return /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

function toReferrer(given: unknown): string {
  const text = `${given}`;
  if (text === "") return text;
  if (URL.canParse(text)) return new URL(text).href;
  throw new TypeError(`Referrer "${text}" is not a valid URL.`, { cause: invalidURL(text) });
}

function toSignal(given: unknown): AbortSignal | null {
  if (given === null || given instanceof AbortSignal) return given;
  throw new TypeError(`RequestInit: Expected signal ("${inspect(given)}") to be an instance of AbortSignal.`);
}

function applyOptions(state: RequestState, init: RequestInit): void {
  if (init.dispatcher) state.dispatcher = init.dispatcher;
  if (init.window !== undefined && init.window !== null) throw new TypeError("'window' option 'client' must be null");
  for (const name of Object.keys(CHOICES) as (keyof Choices)[]) {
    const given = (init as Partial<Choices>)[name];
    if (given !== undefined) Object.assign(state, { [name]: toChoice(given, CHOICES[name], `RequestInit.${name}`) });
  }
  if (init.method !== undefined) state.method = toMethod(init.method);
  if (init.referrer !== undefined) state.referrer = toReferrer(init.referrer);
  if (init.integrity !== undefined) state.integrity = `${init.integrity}`;
  if (init.keepalive !== undefined) state.keepalive = Boolean(init.keepalive);
  if (init.signal !== undefined) state.signal = toSignal(init.signal);

  if (state.mode === "navigate") throw new TypeError("Request constructor: invalid request mode navigate.");
  if (state.cache === "only-if-cached" && state.mode !== "same-origin") {
    throw new TypeError("'only-if-cached' can be set only with 'same-origin' mode");
  }
  if (state.mode === "no-cors" && !["GET", "HEAD", "POST"].includes(state.method)) {
    throw new TypeError(`'${state.method} is unsupported in no-cors mode.`);
  }
}

/** `state.body` is still that of the request that was the input, if one was. */
function applyBody(state: RequestState, init: RequestInit): void {
  const given = init.body ?? null;
  if ((given !== null || state.body) && (state.method === "GET" || state.method === "HEAD")) {
    throw new TypeError("Request with GET/HEAD method cannot have body.");
  }
  if (given !== null) {
    const { body, type } = extractBody(given);
    if (!body.isFixed && state.keepalive) throw new TypeError("keepalive");
    if (!body.isFixed && !init.duplex)
      throw new TypeError("RequestInit: duplex option is required when sending a body.");
    if (type) state.headers.setIfAbsent("content-type", type);
    state.body = body;
  } else if (state.body?.unusable) {
    throw new TypeError("Cannot construct a Request with a Request object that has already been used.");
  } else if (state.body) {
    state.body = new Body(state.body.take({ acceptText: true }));
  }
}

export function toRequestState(input: RequestInput, options?: RequestInit): RequestState {
  const init = toDictionary(options, "Request constructor");
  const base = stateOf(input);
  const url = base?.url ?? toURL(input);
  if (url.username || url.password) {
    throw new TypeError(`Request cannot be constructed from a URL that includes credentials: ${input}`);
  }
  const headers = base && init.headers === undefined ? base.headers.copy() : toHeaderList(init.headers);
  const state = { ...(base ?? DEFAULTS), url, headers };
  if (base && Object.values(init).some((value) => value !== undefined)) {
    state.referrer = DEFAULTS.referrer;
    state.referrerPolicy = DEFAULTS.referrerPolicy;
  }
  applyOptions(state, init);
  applyBody(state, init);
  return state;
}

let stateOf: (value: unknown) => RequestState | undefined;

const SHOWN = [
  "method",
  "url",
  "headers",
  "destination",
  "referrer",
  "referrerPolicy",
  "mode",
  "credentials",
  "cache",
  "redirect",
  "integrity",
  "keepalive",
  "isReloadNavigation",
  "isHistoryNavigation",
  "signal",
] as const;

export class Request extends Message implements globalThis.Request {
  readonly #state: RequestState;
  #signal?: AbortSignal;

  static {
    stateOf = (value) => (isObject(value) && #state in value ? value.#state : undefined);
  }

  constructor(...args: [input: RequestInput, init?: RequestInit]) {
    requireArguments(args, 1, "Request constructor");
    const state = toRequestState(...args);
    super(state);
    this.#state = state;
  }

  get method() {
    return this.#state.method;
  }

  get url() {
    return this.#state.url.href;
  }

  get destination() {
    return "" as const;
  }

  get referrer() {
    return this.#state.referrer;
  }

  get referrerPolicy() {
    return this.#state.referrerPolicy;
  }

  get mode() {
    return this.#state.mode;
  }

  get credentials() {
    return this.#state.credentials;
  }

  get cache() {
    return this.#state.cache;
  }

  get redirect() {
    return this.#state.redirect;
  }

  get integrity() {
    return this.#state.integrity;
  }

  get keepalive() {
    return this.#state.keepalive;
  }

  get isReloadNavigation() {
    return false;
  }

  get isHistoryNavigation() {
    return false;
  }

  get duplex() {
    return this.#state.duplex;
  }

  get signal(): AbortSignal {
    const { signal } = this.#state;
    this.#signal ??= AbortSignal.any(signal ? [signal] : []);
    return this.#signal;
  }

  clone(): Request {
    const { url, body, headers } = this.#state;
    if (body?.unusable) throw new TypeError("unusable");
    const clone = new Request(url);
    Object.assign(clone.#state, this.#state, { headers: headers.copy(), body: body?.clone() ?? null });
    return clone;
  }

  [INSPECT](_depth: number, options: InspectOptions): string {
    return show("Request", pick(this, SHOWN), options);
  }
}

defineInterface(Request, "Request");

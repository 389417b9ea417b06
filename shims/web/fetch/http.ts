// Fetches over HTTP. Redirects are followed here, so that the supervisor checks each hop.
import { Buffer } from "../../node/buffer/index.ts";
import { invalidURL } from "../node-errors.ts";
import { URL } from "../standard.ts";
import { type Fixed, isFixed, open } from "./body.ts";
import { decoded } from "./decode.ts";
import type { Dispatcher } from "./dispatched.ts";
import { Exchange } from "./exchange.ts";
import { HeaderList } from "./header-list.ts";
import { toOutgoing } from "./outgoing.ts";
import type { RequestState } from "./request.ts";
import { BODILESS_STATUSES, REDIRECT_STATUSES } from "./response.ts";
import type { Source } from "./source.ts";

export interface Fetched {
  status: number;
  statusText: string;
  headers: HeaderList;
  content: Fixed | Source | null;
  /** Where redirects led, if there were any. */
  movedTo?: URL;
}

type AnyExchange = Pick<Exchange, "head" | "read" | "cancel">;

const MAX_REDIRECTS = 20;
const CREDENTIAL_HEADERS = ["authorization", "proxy-authorization", "cookie"];
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type", "content-length"];

export const isHttp = (url: URL) => url.protocol === "http:" || url.protocol === "https:";

/** Changes `request` as it is redirected, so what one hop has dropped stays dropped. */
export async function fetchOverHttp(request: RequestState): Promise<Fetched> {
  let content = request.body?.take({ acceptText: true }) ?? null;
  for (let redirects = 0; ; redirects++) {
    request.signal?.throwIfAborted();
    const exchange = begin(request, content);
    const { status, reason, headers: pairs } = await exchange.head();
    const headers = new HeaderList(pairs);
    try {
      const target = redirectTarget(request, status, headers);
      if (!target) {
        const body = bodyOf(exchange, request.method, status, headers);
        return { status, statusText: reason, headers, content: body, movedTo: redirects > 0 ? request.url : undefined };
      }
      if (redirects === MAX_REDIRECTS) throw new Error("redirect count exceeded");
      if (status !== 303 && content && !isFixed(content)) {
        throw new Error("a streamed body cannot be sent again after a redirect; use the final URL, or a Blob");
      }
      if (becomesGet(request.method, status)) {
        request.method = "GET";
        content = null;
        for (const name of BODY_HEADERS) request.headers.delete(name);
      }
      if (target.origin !== request.url.origin) for (const name of CREDENTIAL_HEADERS) request.headers.delete(name);
      request.url = target;
    } catch (error) {
      exchange.cancel(error);
      throw error;
    }
    exchange.cancel();
  }
}

function begin(request: RequestState, content: Fixed | Source | null): AnyExchange {
  const hop = [toOutgoing(request, content), content && open(content), request.signal] as const;
  const dispatcher = request.dispatcher ?? globalDispatcher();
  if (!dispatcher) return new Exchange(...hop);
  const { DispatchedExchange }: typeof import("./dispatched.ts") = require("./dispatched.ts");
  return new DispatchedExchange(dispatcher, ...hop);
}

/** What undici's `setGlobalDispatcher` has set. Merely loading undici sets an Agent, which would bypass `HTTPS_PROXY`. */
function globalDispatcher(): Dispatcher | undefined {
  const [newer, older] = [2, 1].map((version) =>
    Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${version}`)),
  );
  const dispatcher: Dispatcher | undefined = newer ?? older;
  return dispatcher && !isPlainAgent(dispatcher) ? dispatcher : undefined;
}

function isPlainAgent(dispatcher: Dispatcher): boolean {
  const key = Object.getOwnPropertySymbols(dispatcher).find((symbol) => symbol.description === "options");
  if (dispatcher.constructor.name !== "Agent" || !key) return false;
  return Object.values(Reflect.get(dispatcher, key)).every(
    (value) => value === undefined || value === Number.POSITIVE_INFINITY,
  );
}

function becomesGet(method: string, status: number): boolean {
  return status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
}

function redirectTarget(request: RequestState, status: number, headers: HeaderList): URL | undefined {
  if (!REDIRECT_STATUSES.includes(status) || request.redirect === "manual") return;
  if (request.redirect === "error") throw new Error("unexpected redirect");
  const bytes = headers.get("location");
  if (bytes === null) return;
  const location = Buffer.from(bytes, "latin1").toString();
  const target = URL.parse(location, request.url.href);
  if (!target) throw invalidURL(location);
  if (!isHttp(target)) throw new Error("URL scheme must be a HTTP(S) scheme");
  if (target.username || target.password) throw new Error("a redirect's URL may not include credentials");
  return target;
}

function bodyOf(exchange: AnyExchange, method: string, status: number, headers: HeaderList): Source | null {
  if (status === 101) throw new Error("bad upgrade");
  if (status === 407) throw new Error("the proxy wants credentials (status 407); put them in its URL");
  if (method === "HEAD" || BODILESS_STATUSES.includes(status)) {
    exchange.cancel();
    return null;
  }
  const declared = headers.has("transfer-encoding") ? null : headers.get("content-length");
  const source: Source = {
    givesAway: true,
    length: declared === null ? undefined : Number.parseInt(declared, 10),
    read: () => exchange.read(),
    cancel: (reason) => exchange.cancel(reason),
  };
  return decoded(source, headers.get("content-encoding"));
}

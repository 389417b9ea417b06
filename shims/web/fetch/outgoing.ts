// What is sent for one hop: the request's own headers, and those that Node adds.
import { URL } from "../standard.ts";
import { type Fixed, isFixed, sizeOf } from "./body.ts";
import { lengthMismatch, type Outgoing } from "./exchange.ts";
import { toCause } from "./failure.ts";
import type { HeaderList } from "./header-list.ts";
import type { RequestState } from "./request.ts";
import type { Source } from "./source.ts";
import { withoutFragment } from "./webidl.ts";

const CONDITIONS = ["if-modified-since", "if-none-match", "if-unmodified-since", "if-match", "if-range"];
const METHODS_WITH_PAYLOAD = ["POST", "PUT", "PATCH", "QUERY", "PROPFIND", "PROPPATCH"];

export function toOutgoing(request: RequestState, content: Fixed | Source | null): Outgoing {
  const { method, url } = request;
  const headers = request.headers.copy();
  const referrer = referrerFor(request);
  headers.setIfAbsent("connection", "keep-alive");
  headers.setIfAbsent("accept", "*/*");
  headers.setIfAbsent("accept-language", "*");
  if (referrer) headers.setIfAbsent("referer", referrer);
  headers.set("sec-fetch-mode", request.mode);
  headers.setIfAbsent("user-agent", "node");
  addCacheHeaders(headers, request.cache);
  const codings = url.protocol === "https:" ? "br, gzip, deflate" : "gzip, deflate";
  headers.setIfAbsent("accept-encoding", headers.has("range") ? "identity" : codings);
  const contentLength = content ? lengthOf(content, headers) : METHODS_WITH_PAYLOAD.includes(method) ? 0 : null;
  return { method, url: withoutFragment(url), headers: headers.combined(), contentLength };
}

function addCacheHeaders(headers: HeaderList, cache: RequestState["cache"]): void {
  const isConditional = cache === "default" && CONDITIONS.some((name) => headers.has(name));
  if (cache === "no-cache") headers.setIfAbsent("cache-control", "max-age=0");
  if (cache === "no-store" || cache === "reload" || isConditional) {
    headers.setIfAbsent("pragma", "no-cache");
    headers.setIfAbsent("cache-control", "no-cache");
  }
}

function lengthOf(content: Fixed | Source, headers: HeaderList): number | null {
  const size = isFixed(content) ? sizeOf(content) : null;
  const declared = headers.get("content-length");
  if (declared === null) return size;
  if (!/^\d{1,15}$/.test(declared)) {
    throw toCause({ code: "UND_ERR_INVALID_ARG", message: "invalid content-length header" });
  }
  if (size !== null && size !== Number(declared)) throw lengthMismatch();
  return Number(declared);
}

function referrerFor({ referrer, referrerPolicy, url }: RequestState): string | null {
  if (!/^https?:/.test(referrer)) return null;
  const from = new URL(referrer);
  const origin = `${from.origin}/`;
  const whole = from.origin + from.pathname + from.search;
  const isSameOrigin = from.origin === url.origin;
  const isDowngrade = isTrustworthy(from) && !isTrustworthy(url);
  switch (referrerPolicy) {
    case "no-referrer":
      return null;
    case "unsafe-url":
      return whole;
    case "origin":
      return origin;
    case "same-origin":
      return isSameOrigin ? whole : null;
    case "origin-when-cross-origin":
      return isSameOrigin ? whole : origin;
    case "no-referrer-when-downgrade":
      return isDowngrade ? null : whole;
    case "strict-origin":
      return isDowngrade ? null : origin;
    default:
      return isDowngrade ? null : isSameOrigin ? whole : origin;
  }
}

function isTrustworthy(url: URL): boolean {
  return url.protocol === "https:" || /^(127\.[\d.]+|\[::1\]|(.*\.)?localhost\.?)$/.test(url.hostname);
}

// `url.resolve`: RFC 3986 reference resolution, with the leniency of `url.parse`.
import { isHostless, isSlashed, joinPath, type UrlParts } from "./legacy-parse.ts";

const segmentsOf = ({ pathname }: UrlParts) => (pathname ? pathname.split("/") : []);
const isRooted = ({ pathname }: UrlParts) => pathname?.startsWith("/") ?? false;

function setHost(url: UrlParts, host: string | null): void {
  url.host = url.hostname = host;
}

/** In a URL such as `mailto:a@b`, the first segment is the authority. */
function setAuthority(url: UrlParts, authority: string | null): void {
  const [auth, host] = authority?.split("@") ?? [];
  if (auth && host !== undefined) url.auth = auth;
  setHost(url, auth && host !== undefined ? host : authority);
}

function switchProtocol(result: UrlParts, reference: UrlParts): void {
  const { protocol } = reference;
  if (!isSlashed(protocol)) {
    Object.assign(result, reference);
    return;
  }
  let { host, pathname } = reference;
  if (!host && protocol !== "file:" && !isHostless(protocol)) {
    // `http:a/b` names the host `a`.
    const [first = "", ...rest] = (pathname ?? "").replace(/^\/+/, "").split("/");
    host = first;
    pathname = `/${rest.join("/").replace(/^\/(?=.)/, "")}`;
  }
  const slashes = result.slashes || reference.slashes;
  Object.assign(result, reference, { host: host || "", hostname: reference.hostname || host, pathname, slashes });
}

function removeDotSegments(segments: string[], mayClimbOut: boolean): string[] {
  const kept: string[] = [];
  let climbs = 0;
  for (const segment of segments) {
    if (segment === "..") climbs += kept.pop() === undefined ? 1 : 0;
    else if (segment !== ".") kept.push(segment);
  }
  return mayClimbOut ? [...Array(climbs).fill(".."), ...kept] : kept;
}

/** Moves the host of a URL without `//` to the front of its segments, where `..` can reach it. */
function withHostAsSegment(host: string | null, segments: string[]): string[] {
  return host ? [host, ...(segments[0] === "" ? segments.slice(1) : segments)] : segments;
}

function mergePaths(result: UrlParts, reference: UrlParts): void {
  const isOpaque = Boolean(result.protocol) && !isSlashed(result.protocol);
  const replacesPath = Boolean(reference.host) || isRooted(reference);
  const staysBelowRoot = replacesPath || isRooted(result) || Boolean(result.host && reference.pathname);
  let rooted = staysBelowRoot;
  let base = segmentsOf(result);
  let added = segmentsOf(reference);

  if (isOpaque) {
    base = withHostAsSegment(result.host, base);
    Object.assign(result, { host: "", hostname: "", port: null });
    if (reference.protocol) {
      if (reference.host) result.auth = reference.auth;
      added = withHostAsSegment(reference.host, added);
    }
    rooted &&= added[0] === "" || base[0] === "";
  }
  if (replacesPath && reference.host !== null && !(isOpaque && reference.protocol)) {
    if (result.host !== reference.host) result.auth = null;
    Object.assign(result, { host: reference.host, hostname: reference.hostname, port: reference.port });
  }

  if (replacesPath || added.length > 0 || reference.search !== null) {
    Object.assign(result, { search: reference.search, query: reference.query });
  }
  if (!replacesPath && added.length === 0 && reference.search !== null) {
    if (isOpaque) setAuthority(result, base[0] ?? null);
    return;
  }

  const merged = replacesPath ? added : added.length > 0 ? [...base.slice(0, -1), ...added] : base;
  if (merged.length === 0) {
    result.pathname = null;
    return;
  }
  const last = merged.at(-1);
  const endsInDots = (last === "." || last === "..") && Boolean(result.host || merged.length > 1);
  const segments = removeDotSegments(merged, !staysBelowRoot);
  if (rooted && segments[0] !== "") segments.unshift("");
  if ((endsInDots || last === "") && !segments.join("/").endsWith("/")) segments.push("");

  const isAbsolute = segments[0] === "";
  if (isOpaque) setAuthority(result, isAbsolute ? "" : (segments.shift() ?? ""));
  if (!isAbsolute && result.host && segments.length > 0) segments.unshift("");
  result.pathname = segments.length > 0 ? segments.join("/") : null;
  result.auth = reference.auth || result.auth;
  result.slashes ||= reference.slashes;
}

/** Turns `result`, a copy of the base, into the URL that `reference` names. Leaves `href` stale. */
export function resolveInto(result: UrlParts, reference: UrlParts): void {
  result.hash = reference.hash;
  if (reference.href === "") return;
  if (reference.slashes && !reference.protocol) {
    Object.assign(result, reference, { protocol: result.protocol });
    if (isSlashed(result.protocol) && result.hostname) result.pathname ||= "/";
  } else if (reference.protocol && reference.protocol !== result.protocol) {
    switchProtocol(result, reference);
  } else {
    mergePaths(result, reference);
  }
  result.path = joinPath(result);
}

// The lenient grammar of `url.parse`, which predates the WHATWG standard.
import type { ParsedUrlQuery } from "node:querystring";
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import querystring from "../querystring.ts";
import { domainToASCII } from "./domain.ts";

export interface UrlParts {
  protocol: string | null;
  slashes: boolean | null;
  auth: string | null;
  host: string | null;
  port: string | null;
  hostname: string | null;
  hash: string | null;
  search: string | null;
  query: string | ParsedUrlQuery | null;
  pathname: string | null;
  path: string | null;
  href: string | null;
}

/** Whether the protocol's URLs always have `//` and a host. */
export const isSlashed = (protocol: string | null | undefined) =>
  /^(?:https?|ftp|gopher|file|wss?):?$/.test(protocol ?? "");
export const isHostless = (protocol: string | null) => protocol === "javascript:";
export const isBracketed = (hostname: string) => hostname.startsWith("[") && hostname.endsWith("]");

export function percentEncode(character: string): string {
  return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
}

export function joinPath({ pathname, search }: UrlParts): string | null {
  return pathname || search ? `${pathname ?? ""}${search ?? ""}` : null;
}

const MAX_HOSTNAME_LENGTH = 255;
const UNSAFE = /[\t\n\r "'<>\\^`{|}]/g;
const ENDS_HOST = /[ "%';<>\\^`{|}]/;
const FORBIDDEN_IN_HOST = /[\0\t\n\r #%/:<>?@[\\\]^|]/;
const FORBIDDEN_IN_IPV6 = /[\0\t\n\r #%/<>?@\\^|]/;

function trim(text: string): string {
  const isBlank = (character: string) => character <= " " || character === "\u00a0" || character === "\ufeff";
  let start = 0;
  let end = text.length;
  while (start < end && isBlank(text[start])) start++;
  while (end > start && isBlank(text[end - 1])) end--;
  return text.slice(start, end);
}

function cutAt(text: string, pattern: RegExp): [before: string, rest: string] {
  const index = text.search(pattern);
  return index < 0 ? [text, ""] : [text.slice(0, index), text.slice(index)];
}

/** Fills `hostname` and `port` from `host`. */
export function splitHost(parts: UrlParts): void {
  const [hostname, port] = cutAt(parts.host ?? "", /:\d*$/);
  if (port.length > 1) parts.port = port.slice(1);
  if (hostname) parts.hostname = hostname;
}

function toAsciiHostname(hostname: string, input: string): string {
  if (hostname === "" || hostname.length > MAX_HOSTNAME_LENGTH) return "";
  const lower = hostname.toLowerCase();
  // The extra label keeps a numeric name from being read as an IPv4 address.
  const needsIdna = !isBracketed(lower) && /[^\0-\x7f]/.test(lower);
  const ascii = needsIdna ? domainToASCII(`${lower}.a`).slice(0, -".a".length) : lower;
  if (ascii === "" || (isBracketed(lower) ? FORBIDDEN_IN_IPV6 : FORBIDDEN_IN_HOST).test(ascii)) {
    throw Object.assign(nodeError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input });
  }
  return ascii;
}

/** Reads `auth@host:port` from the start of `text`, and returns what follows. */
function parseAuthority(parts: UrlParts, text: string, input: string): string {
  const [written, afterAuthority] = cutAt(text, /[#/?]/);
  const authority = written.replace(/[\t\n\r]/g, "");
  const at = authority.lastIndexOf("@");
  if (at >= 0) parts.auth = decodeURIComponent(authority.slice(0, at));
  const [host, afterHost] = cutAt(authority.slice(at + 1), ENDS_HOST);
  parts.host = host;
  splitHost(parts);

  const name = parts.hostname ?? "";
  const isIpv6 = isBracketed(name);
  if (!isIpv6 && name.includes(":")) throw invalidArgValue("url", "Invalid port in url", input);
  const hostname = toAsciiHostname(name, input);
  parts.host = parts.port ? `${hostname}:${parts.port}` : hostname;
  parts.hostname = isIpv6 ? hostname.slice(1, -1) : hostname;
  const rest = afterHost + afterAuthority;
  return isIpv6 && !rest.startsWith("/") ? `/${rest}` : rest;
}

function parsePathAndAfter(parts: UrlParts, text: string, parseQuery: boolean): void {
  const [beforeHash, hash] = cutAt(text, /#/);
  const [pathname, search] = cutAt(beforeHash, /\?/);
  parts.hash = hash || null;
  parts.search = search || null;
  if (parseQuery) parts.query = querystring.parse(search.slice(1));
  else if (search) parts.query = search.slice(1);
  parts.pathname = pathname || (isSlashed(parts.protocol) && parts.hostname ? "/" : null);
  parts.path = joinPath(parts);
}

/** Fills all of `parts` but `href`. */
export function parseInto(parts: UrlParts, input: string, parseQuery = false, slashesDenoteHost = false): void {
  validateString(input, "url");
  const [front, back] = cutAt(trim(input), /[?#]/);
  let rest = front.replaceAll("\\", "/") + back;

  const isPlainPath = /^\/\/?(?!\/)[^\s#]*$/.test(rest) && !front.includes("@");
  if (isPlainPath && !slashesDenoteHost) {
    parsePathAndAfter(parts, rest, parseQuery);
    return;
  }

  const protocol = /^[a-z0-9.+-]+:/i.exec(rest)?.[0].toLowerCase() ?? null;
  parts.protocol = protocol;
  rest = rest.slice(protocol?.length ?? 0);
  if (isHostless(protocol)) {
    parsePathAndAfter(parts, rest, parseQuery);
    return;
  }
  if (rest.startsWith("//") && (slashesDenoteHost || protocol || /^\/\/[^@/]+@[^@/]+/.test(rest))) {
    parts.slashes = true;
    rest = rest.slice(2);
  }
  if (parts.slashes || (protocol && !isSlashed(protocol))) rest = parseAuthority(parts, rest, input);
  parsePathAndAfter(parts, rest.replace(UNSAFE, percentEncode), parseQuery);
}

export function formatParts(parts: Partial<UrlParts>): string {
  const auth = parts.auth ? `${querystring.escape(parts.auth).replaceAll("%3A", ":")}@` : "";
  let host = "";
  if (parts.host) host = auth + parts.host;
  else if (parts.hostname) {
    const { hostname, port } = parts;
    host = auth + (hostname.includes(":") && !isBracketed(hostname) ? `[${hostname}]` : hostname);
    if (port) host += `:${port}`;
  }

  const prefixed = (mark: string, text?: string | null) => (!text || text.startsWith(mark) ? text || "" : mark + text);
  const protocol = !parts.protocol || parts.protocol.endsWith(":") ? parts.protocol || "" : `${parts.protocol}:`;
  let pathname = (parts.pathname || "").replace(/[#?]/g, percentEncode);
  if (parts.slashes || (isSlashed(protocol) && host)) {
    host = `//${host}`;
    pathname = prefixed("/", pathname);
  } else if (protocol === "file:") host = "//";

  const query = typeof parts.query === "object" ? querystring.stringify(parts.query) : "";
  const search = prefixed("?", parts.search || (query && `?${query}`)).replaceAll("#", "%23");
  return protocol + host + pathname + search + prefixed("#", parts.hash);
}

import type { URLFormatOptions } from "node:url";
import { invalidArgType } from "../../internal/errors.ts";
import { validateObject } from "../../internal/validate.ts";
import { URL, URLPattern, URLSearchParams } from "../../web/standard.ts";
import { warnOfLegacyParse } from "./deprecation.ts";
import { domainToASCII, domainToUnicode } from "./domain.ts";
import { fileURLToPath, fileURLToPathBuffer, pathToFileURL } from "./file-url.ts";
import { formatParts, isBracketed, parseInto, splitHost, type UrlParts } from "./legacy-parse.ts";
import { resolveInto } from "./legacy-resolve.ts";

export { fileURLToPath, pathToFileURL };

class Url implements UrlParts {
  protocol: string | null = null;
  slashes: boolean | null = null;
  auth: string | null = null;
  host: string | null = null;
  port: string | null = null;
  hostname: string | null = null;
  hash: string | null = null;
  search: string | null = null;
  query: UrlParts["query"] = null;
  pathname: string | null = null;
  path: string | null = null;
  href: string | null = null;

  parse(url: string, parseQueryString?: boolean, slashesDenoteHost?: boolean): this {
    parseInto(this, url, parseQueryString, slashesDenoteHost);
    this.href = this.format();
    return this;
  }

  format(): string {
    return formatParts(this);
  }

  resolve(relative: string | Url): string {
    return this.resolveObject(parse(relative, false, true)).format();
  }

  resolveObject(relative: string | Url): Url {
    const result = Object.assign(new Url(), this);
    resolveInto(result, typeof relative === "string" ? parse(relative, false, true) : relative);
    result.href = result.format();
    return result;
  }

  parseHost(): void {
    splitHost(this);
  }
}

function parse(url: string | Url, parseQueryString?: boolean, slashesDenoteHost?: boolean): Url {
  return url instanceof Url ? url : new Url().parse(url, parseQueryString, slashesDenoteHost);
}

function resolve(from: string, to: string): string {
  return parse(from, false, true).resolve(to);
}

function resolveObject(from: string, to: string): Url | string {
  return from ? parse(from, false, true).resolveObject(to) : to;
}

function formatStandard(url: globalThis.URL, options?: URLFormatOptions): string {
  if (!options) return url.href;
  validateObject(options, "options");
  const copy = new URL(url.href);
  if (!(options.fragment ?? true)) copy.hash = "";
  if (!(options.search ?? true)) copy.search = "";
  if (!(options.auth ?? true)) Object.assign(copy, { username: "", password: "" });
  const { href, hostname, protocol } = copy;
  if (!options.unicode || !hostname.includes("xn--")) return href;
  const start = copy.username || copy.password ? href.indexOf("@") + 1 : `${protocol}//`.length;
  return href.slice(0, start) + domainToUnicode(hostname) + href.slice(start + hostname.length);
}

function format(url: string | globalThis.URL | Partial<UrlParts>, options?: URLFormatOptions): string {
  if (typeof url === "string") return parse(url).format();
  if (typeof url !== "object" || url === null) throw invalidArgType("urlObject", ["Object", "string"], url);
  return url instanceof URL ? formatStandard(url, options) : formatParts(url);
}

export function urlToHttpOptions(url: globalThis.URL): import("node:http").ClientRequestArgs {
  validateObject(url, "url");
  const { protocol, hostname, hash, search, pathname, href, port, username, password } = url;
  const options = Object.assign(Object.create(null), url, {
    protocol,
    hostname: hostname && isBracketed(hostname) ? hostname.slice(1, -1) : hostname,
    hash,
    search,
    pathname,
    path: `${pathname || ""}${search || ""}`,
    href,
  });
  // deno_web keeps a URL's brand under a symbol, which is no option.
  for (const key of Object.getOwnPropertySymbols(options)) delete options[key];
  if (port !== "") options.port = Number(port);
  if (username || password) options.auth = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return options;
}

export default {
  Url,
  parse(url: string | Url, parseQueryString?: boolean, slashesDenoteHost?: boolean): Url {
    warnOfLegacyParse();
    return parse(url, parseQueryString, slashesDenoteHost);
  },
  resolve,
  resolveObject,
  format,
  URL,
  URLPattern,
  URLSearchParams,
  domainToASCII,
  domainToUnicode,
  pathToFileURL,
  fileURLToPath,
  fileURLToPathBuffer,
  urlToHttpOptions,
};

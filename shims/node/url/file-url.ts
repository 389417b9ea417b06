import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { URL } from "../../web/standard.ts";
import { posix, win32 } from "../path/index.ts";

type Options = { windows?: boolean };

/** Goes by shape, so that another library's URL counts and the result of `url.parse` does not. */
export function isURL(value: unknown): value is globalThis.URL {
  const url = value as Record<string, unknown> | null | undefined;
  return Boolean(url?.href && url.protocol && url.auth === undefined && url.path === undefined);
}

function toFileURL(value: unknown): globalThis.URL {
  if (typeof value === "string" && !URL.canParse(value)) {
    throw Object.assign(nodeError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: value });
  }
  const url = typeof value === "string" ? new URL(value) : value;
  if (!isURL(url)) throw invalidArgType("path", ["string", "URL"], value);
  if (url.protocol !== "file:") throw nodeError(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  return url;
}

function invalidPath(problem: string, input: globalThis.URL): Error {
  return Object.assign(nodeError(TypeError, "ERR_INVALID_FILE_URL_PATH", `File URL path ${problem}`), { input });
}

/** The path that a URL names, still percent-encoded. */
function encodedPath(url: globalThis.URL, options?: Options): string {
  if (!options?.windows) {
    if (url.hostname === "") return url.pathname;
    throw nodeError(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux');
  }
  const path = url.pathname.replaceAll("/", "\\");
  if (url.hostname !== "") return `\\\\${require("./domain.ts").domainToUnicode(url.hostname)}${path}`;
  if (!/^\\[a-z](?::|%3a)/i.test(path)) throw invalidPath("must be absolute", url);
  return path.slice(1);
}

export function fileURLToPath(value: string | globalThis.URL, options?: Options): string {
  const url = toFileURL(value);
  const [separator, shown] = options?.windows ? [/%2f|%5c/i, "\\ or /"] : [/%2f/i, "/"];
  if (separator.test(url.pathname)) throw invalidPath(`must not include encoded ${shown} characters`, url);
  return decodeURIComponent(encodedPath(url, options));
}

export function fileURLToPathBuffer(value: string | globalThis.URL, options?: Options): Buffer {
  return require("../querystring.ts").default.unescapeBuffer(encodedPath(toFileURL(value), options));
}

function fileURL(host: string, path: string): globalThis.URL {
  const escaped = encodeURI(path.toWellFormed()).replace(/[#?~]/g, (character) => {
    return `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  });
  return new URL(`file://${host}${escaped.startsWith("/") ? "" : "/"}${escaped}`);
}

function windowsPathToFileURL(path: string): globalThis.URL {
  const resolved = path.startsWith("\\\\") ? path : win32.resolve(path);
  if (!resolved.startsWith("\\\\")) {
    const trailer = /[\\/]$/.test(path) && !resolved.endsWith("\\") ? "/" : "";
    return fileURL("", resolved.replaceAll("\\", "/") + trailer);
  }
  const share = resolved.replace(/^\\\\(?:\?\\UNC\\)?/, "");
  const hostEnd = share.indexOf("\\");
  if (hostEnd < 0) throw invalidArgValue("path", resolved, "Missing UNC resource path");
  if (hostEnd === 0) throw invalidArgValue("path", resolved, "Empty UNC servername");
  const host = share.slice(0, hostEnd);
  return fileURL(host === "?" ? "" : host, share.slice(hostEnd).replaceAll("\\", "/"));
}

export function pathToFileURL(path: string, options?: Options): globalThis.URL {
  validateString(path, "path");
  if (options?.windows) return windowsPathToFileURL(path);
  const resolved = posix.resolve(path);
  return fileURL("", path.endsWith("/") && resolved !== "/" ? `${resolved}/` : resolved);
}

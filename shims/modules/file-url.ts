import url from "../node/url/index.ts";

// Most paths need no escaping, and parsing a URL costs more than the rest of a lookup.
const PLAIN_PATH = /^(\/[\w@+-][\w.@+-]*)+$/;
const SCHEME = "file://";

export function urlOf(filename: string): string {
  return PLAIN_PATH.test(filename) ? SCHEME + filename : url.pathToFileURL(filename).href;
}

export function pathOf(fileUrl: string): string {
  const rest = fileUrl.slice(SCHEME.length);
  return fileUrl.startsWith(SCHEME) && PLAIN_PATH.test(rest) ? rest : url.fileURLToPath(fileUrl);
}

/** How Node names a module in messages and in `require.cache`: by its path, if it has one. */
export function nameOf(moduleUrl: string): string {
  return moduleUrl.startsWith("file:") ? pathOf(moduleUrl) : moduleUrl;
}

export function urlOfName(name: string): string {
  return name.startsWith("/") ? urlOf(name) : name;
}

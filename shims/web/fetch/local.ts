// Fetches the URLs that need no network.
import { parseMimeType, serializeMimeType } from "ext:deno_web/01_mimesniff.js";
import { blobFromObjectUrl } from "ext:deno_web/09_file.js";
import { atob, Buffer } from "../../node/buffer/index.ts";
import { HeaderList } from "./header-list.ts";
import type { Fetched } from "./http.ts";
import type { RequestState } from "./request.ts";
import { withoutFragment } from "./webidl.ts";

export function fetchLocally(request: RequestState): Fetched {
  switch (request.url.protocol) {
    case "data:":
      return fetchData(withoutFragment(request.url));
    case "blob:":
      return fetchBlob(request);
    case "file:":
      throw new Error("fetch does not read file: URLs; use fs.readFile");
    default:
      throw new Error("unknown scheme");
  }
}

function fetchData(url: string): Fetched {
  const parts = /^data: *([^,]*?)(; *base64)? *,/i.exec(url);
  if (!parts) throw new Error("failed to fetch the data URL");
  const [prefix, typeText, base64] = parts;
  // A serialized URL is ASCII, so each character here stands for one byte.
  let bytes = url.slice(prefix.length).replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number(`0x${hex}`)));
  try {
    if (base64) bytes = atob(bytes);
  } catch (cause) {
    throw new Error("failed to fetch the data URL", { cause });
  }
  const type = parseMimeType(typeText.startsWith(";") ? `text/plain${typeText}` : typeText);
  const headers = new HeaderList([["content-type", type ? serializeMimeType(type) : "text/plain;charset=US-ASCII"]]);
  return { status: 200, statusText: "OK", headers, content: Buffer.from(bytes, "latin1") };
}

function fetchBlob(request: RequestState): Fetched {
  if (request.method !== "GET") throw new Error("invalid method");
  const blob = blobFromObjectUrl(withoutFragment(request.url));
  if (!blob) throw new Error("no blob has this URL; it may have been revoked");
  const range = request.headers.get("range");
  const [start, end] = range === null ? [0, blob.size] : parseRange(range, blob.size);
  const headers = new HeaderList([
    ["content-length", `${end - start}`],
    ["content-type", blob.type],
  ]);
  if (range === null) return { status: 200, statusText: "OK", headers, content: blob };
  headers.set("content-range", `bytes ${start}-${end - 1}/${blob.size}`);
  return { status: 206, statusText: "Partial Content", headers, content: blob.slice(start, end) };
}

function parseRange(header: string, size: number): [start: number, end: number] {
  const [, first, last] = /^bytes\s*=\s*(\d*)\s*-\s*(\d*)$/.exec(header) ?? [];
  const start = first ? Number(first) : Math.max(0, size - Number(last));
  const end = first && last ? Math.min(Number(last) + 1, size) : size;
  if (start < end) return [start, end];
  throw new Error(`the range "${header}" is not within the blob's ${size} bytes`);
}

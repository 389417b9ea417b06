// Reads a module and says what kind it is.
import { nodeError } from "../internal/errors.ts";
import { lacking } from "../internal/lack.ts";
import { Buffer } from "../node/buffer/index.ts";
import fs from "../node/fs/index.ts";
import path from "../node/path/index.ts";
import { pathOf } from "./file-url.ts";
import type { Loaded } from "./hooks.ts";
import { ops } from "./ops.ts";
import { BUNDLED_SCHEME } from "./resolve.ts";

const FORMAT_BY_EXTENSION = new Map([
  [".cjs", "commonjs"],
  [".mjs", "module"],
  [".cts", "commonjs-typescript"],
  [".mts", "module-typescript"],
  [".json", "json"],
  [".wasm", "wasm"],
  [".node", "addon"],
]);
const FORMAT_BY_MEDIA_TYPE = new Map([
  ["text/javascript", "module"],
  ["application/javascript", "module"],
  ["application/json", "json"],
  ["application/wasm", "wasm"],
]);
const SCRIPT_EXTENSIONS = ["", ".js", ".jsx", ".ts", ".tsx"];

/** The format, by Node's names, that a file's extension or package gives it. Otherwise its syntax decides. */
export function declaredFormat(filename: string): string | undefined {
  const extension = path.extname(filename);
  if (!SCRIPT_EXTENSIONS.includes(extension)) return FORMAT_BY_EXTENSION.get(extension);
  const format = ops.op_package_scope(filename)?.format ?? undefined;
  if (extension === "" || extension === ".js") return format;
  // These are written with `import` even in a "commonjs" package, whose compiler would convert them.
  return format === "module" ? "module-typescript" : "typescript";
}

export function textOf(source: Loaded["source"]): string {
  if (source === null || source === undefined) {
    const message =
      'Expected a string, an ArrayBuffer, or a TypedArray to be returned for the "source" from the "load" hook.';
    throw nodeError(TypeError, "ERR_INVALID_RETURN_PROPERTY_VALUE", message);
  }
  const text = typeof source === "string" ? source : bytesOf(source).toString();
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

export function bytesOf(source: Loaded["source"]): Buffer {
  if (ArrayBuffer.isView(source)) return Buffer.from(source.buffer, source.byteOffset, source.byteLength);
  return source instanceof ArrayBuffer ? Buffer.from(source) : Buffer.from(textOf(source));
}

export const readText = (filename: string) => textOf(fs.readFileSync(filename, "utf8"));

export function parseJson(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (error instanceof SyntaxError) error.message = `${name}: ${error.message}`;
    throw error;
  }
}

export function nativeAddonError(filename: string): Error {
  const owner = /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)\//.exec(filename)?.[1];
  const what = owner ? `The package '${owner}' needs the native addon ${filename}` : `${filename} is a native addon`;
  const why = "native addons cannot load in pi-run-code's isolate";
  const wayOut =
    "Use a JavaScript or WebAssembly package instead, or run the code as a command (await $`node script.js`).";
  return lacking(nodeError(Error, "ERR_DLOPEN_DISABLED", `${what}, and ${why}. ${wayOut}`));
}

function readDataUrl(url: string): Loaded {
  const match = /^data:([^,;]*)[^,]*?(;base64)?,([^#]*)/.exec(url);
  if (!match) throw Object.assign(nodeError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: url });
  const [, mediaType, base64, body] = match;
  const format = FORMAT_BY_MEDIA_TYPE.get(mediaType.trim().toLowerCase());
  if (!format) throw unknownFormat(mediaType, url);
  // Run by run, because a lone "%" is an operator and would make decodeURIComponent throw.
  const text = body.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
  return { format, source: base64 ? Buffer.from(text, "base64") : text };
}

export function unknownFormat(format: string, url: string): Error {
  return nodeError(RangeError, "ERR_UNKNOWN_MODULE_FORMAT", `Unknown module format: ${format} for URL ${url}`);
}

export function readForImport(url: string, knownFormat?: string | null): Loaded {
  if (url.startsWith("node:") || url.startsWith(BUNDLED_SCHEME)) return { format: "builtin", source: null };
  if (url.startsWith("data:")) return readDataUrl(url);
  if (!url.startsWith("file:")) {
    const message = "Only URLs with a scheme in: file, data, and node are supported by the default ESM loader.";
    const protocol = url.slice(0, url.indexOf(":") + 1);
    throw nodeError(Error, "ERR_UNSUPPORTED_ESM_URL_SCHEME", `${message} Received protocol '${protocol}'`);
  }
  const filename = pathOf(url);
  const format = knownFormat ?? declaredFormat(filename);
  const extension = path.extname(filename);
  if (format === undefined && !SCRIPT_EXTENSIONS.includes(extension)) {
    throw nodeError(TypeError, "ERR_UNKNOWN_FILE_EXTENSION", `Unknown file extension "${extension}" for ${filename}`);
  }
  if (format === "addon") throw nativeAddonError(filename);
  return { format, source: format === "wasm" ? fs.readFileSync(filename) : readText(filename) };
}

// node:util

import { invalidArgType, notSupported } from "../../internal/errors.ts";
import { validateAbortSignal } from "../../internal/validate.ts";
import { TextDecoder, TextEncoder } from "../../web/standard.ts";
import { getCallSites } from "./call-sites.ts";
import { debuglog } from "./debuglog.ts";
import { isDeepStrictEqual } from "./deep-equal.ts";
import { diff } from "./diff.ts";
import { format, formatWithOptions } from "./format.ts";
import { callbackify, deprecate, inherits, promisify } from "./functions.ts";
import { inspect } from "./inspect.ts";
import { MIMEParams, MIMEType } from "./mime.ts";
import { debounce, markPromiseAsHandled, throttle } from "./pacing.ts";
import { parseArgs } from "./parse-args.ts";
import { parseEnv } from "./parse-env.ts";
import { stripVTControlCharacters } from "./printer/text.ts";
import { styleText } from "./style-text.ts";
import * as systemErrors from "./system-errors.ts";
import types from "./types.ts";

export {
  deprecate,
  format,
  formatWithOptions,
  inherits,
  inspect,
  isDeepStrictEqual,
  parseEnv,
  promisify,
  stripVTControlCharacters,
};

/** Stays pending for good if `resource` is collected first. */
async function aborted(signal: AbortSignal, resource: unknown): Promise<unknown> {
  if (signal === undefined) throw invalidArgType("signal", "AbortSignal", signal);
  validateAbortSignal(signal, "signal");
  if (Object(resource) !== resource) throw invalidArgType("resource", "Object", resource);
  return signal.aborted ? undefined : abortedWhileAlive(signal, new WeakRef(resource as object));
}

function abortedWhileAlive(signal: AbortSignal, resource: WeakRef<object>): Promise<unknown> {
  return new Promise((resolve) =>
    signal.addEventListener("abort", (event) => resource.deref() && resolve(event), { once: true }),
  );
}

function extend(target: object, source: unknown): object {
  return typeof source === "object" ? Object.assign(target, source) : target;
}

function unsupported(name: string, wayOut: string): () => never {
  return () => {
    throw notSupported(`util.${name}`, wayOut);
  };
}

export default {
  ...systemErrors,
  _extend: deprecate(extend, "The `util._extend` API is deprecated. Please use Object.assign() instead.", "DEP0060"),
  aborted,
  callbackify,
  debounce,
  debug: debuglog,
  debuglog,
  deprecate,
  diff,
  format,
  formatWithOptions,
  getCallSites,
  inherits,
  inspect,
  isArray: deprecate(
    Array.isArray,
    "The `util.isArray` API is deprecated. Please use `Array.isArray()` instead.",
    "DEP0044",
  ),
  isDeepStrictEqual,
  MIMEParams,
  MIMEType,
  markPromiseAsHandled,
  parseArgs,
  parseEnv,
  promisify,
  setTraceSigInt: unsupported("setTraceSigInt", "Ctrl-C cancels the whole run"),
  stripVTControlCharacters,
  styleText,
  TextDecoder,
  TextEncoder,
  throttle,
  toUSVString: (input: unknown) => `${input}`.toWellFormed(),
  transferableAbortController: unsupported(
    "transferableAbortController",
    "there are no threads; use an AbortController",
  ),
  transferableAbortSignal: unsupported("transferableAbortSignal", "there are no threads; use the signal as it is"),
  types,
} satisfies Record<Exclude<keyof typeof import("node:util"), "default">, unknown> & Record<string, unknown>;

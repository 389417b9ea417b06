// Imported first of all, since bundled packages look for these globals as they load.
import { saveGlobalThisReference } from "ext:deno_web/02_event.js";
import { core } from "../internal/core.ts";
import { defineGlobals, defineLazy, defineLazyGlobals } from "../internal/globals.ts";
import { validateUint32 } from "../internal/validate.ts";
import * as timers from "../node/timers/index.ts";
import { structuredClone } from "./cloning.ts";
import * as standard from "./standard.ts";

type Fetch = typeof import("./fetch/index.ts");
const loadFetch = (): Fetch => require("./fetch/index.ts");

defineGlobals({
  ...standard,
  global: globalThis,
  localStorage: undefined,
  setTimeout: timers.setTimeout,
  setInterval: timers.setInterval,
  setImmediate: timers.setImmediate,
  clearTimeout: timers.clearTimeout,
  clearInterval: timers.clearInterval,
  clearImmediate: timers.clearImmediate,
  structuredClone,
  fetch(...args: Parameters<Fetch["fetch"]>) {
    return loadFetch().fetch(...args);
  },
});

defineLazyGlobals({
  FormData: () => loadFetch().FormData,
  Headers: () => loadFetch().Headers,
  Request: () => loadFetch().Request,
  Response: () => loadFetch().Response,
  WebSocket: () => require("./websocket/index.ts").WebSocket,
  CompressionStream: () => require("./compression.ts").CompressionStream,
  DecompressionStream: () => require("./compression.ts").DecompressionStream,
  Crypto: () => require("../node/crypto/web.ts").Crypto,
  CryptoKey: () => require("../node/crypto/subtle/crypto-key.ts").CryptoKey,
  SubtleCrypto: () => require("../node/crypto/subtle/index.ts").SubtleCrypto,
  BroadcastChannel: () => require("./ports.ts").BroadcastChannel,
  MessageChannel: () => require("./ports.ts").MessageChannel,
  MessagePort: () => require("./ports.ts").MessagePort,
  Navigator: () => require("./navigator.ts").Navigator,
  PerformanceResourceTiming: () => require("../node/perf_hooks.ts").default.PerformanceResourceTiming,
  Storage: () => require("./storage.ts").Storage,
  sessionStorage: () => require("./storage.ts").sessionStorage,
  crypto: () => require("../node/crypto/web.ts").webcrypto,
});

// deno_web's ops name these classes when they fail.
for (const name of ["DataCloneError", "InvalidCharacterError", "NotSupportedError", "OperationError"]) {
  core.registerErrorBuilder(`DOMException${name}`, (message) => new standard.DOMException(message, name));
}

const { Event, CustomEvent, MessageEvent, CloseEvent, ErrorEvent } = standard;
for (const { name, prototype } of [Event, CustomEvent, MessageEvent, CloseEvent, ErrorEvent]) {
  // deno_web's constructor assigns "Event" to every instance.
  Object.defineProperty(prototype, Symbol.toStringTag, { get: () => name, set() {}, configurable: true });
}

Object.assign(standard.Blob.prototype, {
  textStream(this: Blob) {
    return this.stream().pipeThrough(new standard.TextDecoderStream());
  },
});

const loadPerfHooks = (): typeof import("../node/perf_hooks.ts") => require("../node/perf_hooks.ts");
defineLazy(standard.Performance.prototype, {
  eventLoopUtilization: () => loadPerfHooks().default.eventLoopUtilization,
  timerify: () => loadPerfHooks().default.timerify,
  nodeTiming: () => loadPerfHooks().nodeTiming,
  // No resource timings are kept, and HTTP clients call this for every response.
  markResourceTiming: () => () => undefined,
});

/** deno_web reports here what an event listener throws. */
export const listenerErrors = new standard.EventTarget();
saveGlobalThisReference(listenerErrors);

// The reason of an abort that is given none, in Node's words.
for (const owner of [standard.AbortController.prototype, standard.AbortSignal]) {
  const original: (reason?: unknown) => unknown = owner.abort;
  Object.assign(owner, {
    abort(reason: unknown = new standard.DOMException("This operation was aborted", "AbortError")) {
      return original.call(this, reason);
    },
  });
}

// deno_web's version keeps the run going once it has a listener; Node's never does.
standard.AbortSignal.timeout = function timeout(delay: number): AbortSignal {
  validateUint32(delay, "delay");
  const controller = new standard.AbortController();
  const reason = new standard.DOMException("The operation was aborted due to timeout", "TimeoutError");
  timers.setTimeout(() => controller.abort(reason), delay).unref();
  return controller.signal;
};

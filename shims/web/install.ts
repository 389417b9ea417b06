// Imported first of all, since bundled packages look for these globals as they load.
import { saveGlobalThisReference } from "ext:deno_web/02_event.js";
import { core } from "../internal/core.ts";
import { defineGlobals, defineLazyGlobals } from "../internal/globals.ts";
import * as timers from "../node/timers/index.ts";
import * as standard from "./standard.ts";

type Fetch = typeof import("./fetch/index.ts");
const loadFetch = (): Fetch => require("./fetch/index.ts");

defineGlobals({
  ...standard,
  global: globalThis,
  setTimeout: timers.setTimeout,
  setInterval: timers.setInterval,
  setImmediate: timers.setImmediate,
  clearTimeout: timers.clearTimeout,
  clearInterval: timers.clearInterval,
  clearImmediate: timers.clearImmediate,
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
  crypto: () => require("../node/crypto/web.ts").webcrypto,
});

// deno_web's ops name these classes when they fail.
for (const name of ["DataCloneError", "InvalidCharacterError", "NotSupportedError", "OperationError"]) {
  core.registerErrorBuilder(`DOMException${name}`, (message) => new standard.DOMException(message, name));
}

/** deno_web reports here what an event listener throws. */
export const listenerErrors = new standard.EventTarget();
saveGlobalThisReference(listenerErrors);

// deno_web's version keeps the run going once it has a listener; Node's never does.
standard.AbortSignal.timeout = function timeout(delay: number): AbortSignal {
  const controller = new standard.AbortController();
  const reason = new standard.DOMException("The operation was aborted due to timeout", "TimeoutError");
  timers.setTimeout(() => controller.abort(reason), delay).unref();
  return controller.signal;
};

import type { EventEmitter as NodeEventEmitter } from "node:events";
import Emitter, { captureRejectionSymbol, errorMonitor } from "./emitter.ts";
import { addAbortListener, getEventListeners, getMaxListeners, listenerCount, setMaxListeners } from "./targets.ts";
import { on, once } from "./waiting.ts";

export const EventEmitter = Emitter;
export type EventEmitter = NodeEventEmitter;
export { addAbortListener, on, once };

Object.assign(EventEmitter, {
  EventEmitter,
  addAbortListener,
  captureRejectionSymbol,
  errorMonitor,
  getEventListeners,
  getMaxListeners,
  listenerCount,
  on,
  once,
  setMaxListeners,
  usingDomains: false,
});

Object.defineProperty(EventEmitter, "EventEmitterAsyncResource", {
  enumerable: true,
  configurable: true,
  get: () => require("./async-resource.ts").EventEmitterAsyncResource,
});

export default EventEmitter;

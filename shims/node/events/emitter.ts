// EventEmitter keeps Node's storage (`_events` holds a function or an array), which packages read.
import type { EventEmitter as NodeEventEmitter } from "node:events";
import { nodeError } from "../../internal/errors.ts";
import { validateBoolean, validateFunction, validateNumber } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";

export type EventName = string | symbol;
/** `listener` is set on the wrapper that `once` stores, and is the function it was given. */
export type Listener = ((...args: unknown[]) => unknown) & { listener?: Listener };
type ListenerList = Listener[] & { warned?: boolean };

export const errorMonitor = Symbol("events.errorMonitor");
export const captureRejectionSymbol = Symbol.for("nodejs.rejection");
const kCapture = Symbol("kCapture");

interface Emitter extends Methods {
  _events: Record<EventName, Listener | ListenerList | undefined> | undefined;
  _eventsCount: number;
  _maxListeners: number | undefined;
  [kCapture]: boolean;
  [captureRejectionSymbol]?: (error: unknown, type: EventName, ...args: unknown[]) => void;
}

interface Methods {
  setMaxListeners(this: Emitter, n: number): Emitter;
  getMaxListeners(this: Emitter): number;
  emit(this: Emitter, type: EventName, ...args: unknown[]): boolean;
  addListener(this: Emitter, type: EventName, listener: Listener): Emitter;
  on(this: Emitter, type: EventName, listener: Listener): Emitter;
  prependListener(this: Emitter, type: EventName, listener: Listener): Emitter;
  once(this: Emitter, type: EventName, listener: Listener): Emitter;
  prependOnceListener(this: Emitter, type: EventName, listener: Listener): Emitter;
  removeListener(this: Emitter, type: EventName, listener: Listener): Emitter;
  off(this: Emitter, type: EventName, listener: Listener): Emitter;
  removeAllListeners(this: Emitter, ...types: [EventName?]): Emitter;
  listeners(this: Emitter, type: EventName): Listener[];
  rawListeners(this: Emitter, type: EventName): Listener[];
  listenerCount(this: Emitter, type: EventName, listener?: Listener): number;
  eventNames(this: Emitter): EventName[];
}

type Options = { captureRejections?: boolean };

let defaultMaxListeners = 10;

// A function and not a class: old packages inherit with `EventEmitter.call(this)`.
function EventEmitter(this: Emitter, options?: Options): void {
  EventEmitter.init.call(this, options);
}

EventEmitter.init = function init(this: Emitter, options?: Options): void {
  if (this._events === undefined || this._events === Object.getPrototypeOf(this)._events) {
    clear(this);
  }
  this._maxListeners ||= undefined;
  if (options?.captureRejections) {
    validateBoolean(options.captureRejections, "options.captureRejections");
  }
  this[kCapture] = options?.captureRejections || EventEmitter.prototype[kCapture];
};

// `util` and `process` are built on this module, so they are loaded on use.
function inspect(value: unknown, options?: { depth: number }): string {
  return require("../util/inspect.ts").inspect(value, options);
}

function warnOfLeak(emitter: Emitter, type: EventName, count: number, limit: number): void {
  const message =
    `Possible EventEmitter memory leak detected. ${count} ${String(type)} listeners added to ` +
    `${inspect(emitter, { depth: -1 })}. MaxListeners is ${limit}. ` +
    "Use emitter.setMaxListeners() to increase limit";
  const details = { name: "MaxListenersExceededWarning", emitter, type, count };
  require("../process/index.ts").default.emitWarning(Object.assign(new Error(message), details));
}

function unhandledError(reason: unknown): Error {
  if (reason instanceof Error) return reason;
  let shown: string;
  try {
    shown = inspect(reason);
  } catch {
    shown = String(reason);
  }
  const error = nodeError(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${shown})`);
  return Object.assign(error, { context: reason });
}

function clear(emitter: Emitter): NonNullable<Emitter["_events"]> {
  const events = Object.create(null);
  emitter._events = events;
  emitter._eventsCount = 0;
  return events;
}

function stored(emitter: Emitter, type: EventName): readonly Listener[] {
  const entry = emitter._events?.[type];
  return typeof entry === "function" ? [entry] : (entry ?? []);
}

const original = (listener: Listener) => listener.listener ?? listener;
const standsFor = (candidate: Listener, listener: Listener) =>
  candidate === listener || candidate.listener === listener;
const limitOf = (emitter: Emitter) => emitter._maxListeners ?? defaultMaxListeners;

function add(emitter: Emitter, type: EventName, listener: Listener, first: boolean): Emitter {
  validateFunction(listener, "listener");
  if (emitter._events?.newListener) emitter.emit("newListener", type, original(listener));
  const events = emitter._events ?? clear(emitter);
  const entry = events[type];
  if (entry === undefined) {
    events[type] = listener;
    emitter._eventsCount++;
    return emitter;
  }
  const list: ListenerList = typeof entry === "function" ? [entry] : entry;
  events[type] = list;
  if (first) list.unshift(listener);
  else list.push(listener);
  const limit = limitOf(emitter);
  if (limit > 0 && list.length > limit && !list.warned) {
    list.warned = true;
    warnOfLeak(emitter, type, list.length, limit);
  }
  return emitter;
}

function selfRemoving(emitter: Emitter, type: EventName, listener: Listener): Listener {
  validateFunction(listener, "listener");
  let fired = false;
  function onceWrapper(...args: unknown[]): unknown {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(type, onceWrapper);
    return Reflect.apply(listener, emitter, args);
  }
  onceWrapper.listener = listener;
  return onceWrapper;
}

function call(emitter: Emitter, listener: Listener, type: EventName, args: unknown[]): void {
  const result = Reflect.apply(listener, emitter, args) as PromiseLike<unknown> | undefined;
  if (!result || !emitter[kCapture]) return;
  try {
    const { then } = result;
    if (typeof then !== "function") return;
    // On a later tick, so that a throwing handler does not become another rejection.
    then.call(result, undefined, (error) => nextTick(() => reject(emitter, error, type, args)));
  } catch (error) {
    emitter.emit("error", error);
  }
}

function reject(emitter: Emitter, error: unknown, type: EventName, args: unknown[]): void {
  if (typeof emitter[captureRejectionSymbol] === "function") {
    emitter[captureRejectionSymbol](error, type, ...args);
    return;
  }
  // An async error handler that rejects must not be called for its own rejection.
  const capturing = emitter[kCapture];
  emitter[kCapture] = false;
  try {
    emitter.emit("error", error);
  } finally {
    emitter[kCapture] = capturing;
  }
}

function addListener(this: Emitter, type: EventName, listener: Listener): Emitter {
  return add(this, type, listener, false);
}

function removeListener(this: Emitter, type: EventName, listener: Listener): Emitter {
  validateFunction(listener, "listener");
  const events = this._events;
  const entry = events?.[type];
  if (!events || !entry) return this;
  if (typeof entry === "function") {
    if (!standsFor(entry, listener)) return this;
    this._eventsCount--;
    delete events[type];
  } else {
    const index = entry.findLastIndex((candidate) => standsFor(candidate, listener));
    if (index < 0) return this;
    entry.splice(index, 1);
    if (entry.length === 1) events[type] = entry[0];
  }
  if (events.removeListener) this.emit("removeListener", type, original(listener));
  return this;
}

const methods: Methods = {
  setMaxListeners(n) {
    validateNumber(n, "setMaxListeners", 0);
    this._maxListeners = n;
    return this;
  },

  getMaxListeners() {
    return limitOf(this);
  },

  emit(type, ...args) {
    if (type === "error") {
      if (this._events?.[errorMonitor]) this.emit(errorMonitor, ...args);
      if (!this._events?.error) throw unhandledError(args[0]);
    }
    const entry = this._events?.[type];
    if (entry === undefined) return false;
    if (typeof entry === "function") call(this, entry, type, args);
    else for (const listener of entry.slice()) call(this, listener, type, args);
    return true;
  },

  addListener,
  on: addListener,

  prependListener(type, listener) {
    return add(this, type, listener, true);
  },

  once(type, listener) {
    this.on(type, selfRemoving(this, type, listener));
    return this;
  },

  prependOnceListener(type, listener) {
    this.prependListener(type, selfRemoving(this, type, listener));
    return this;
  },

  removeListener,
  off: removeListener,

  removeAllListeners(...types) {
    const events = this._events;
    if (events === undefined) return this;
    if (types.length === 0) {
      if (events.removeListener) {
        const others = Reflect.ownKeys(events).filter((type) => type !== "removeListener");
        for (const type of [...others, "removeListener"]) this.removeAllListeners(type);
      }
      clear(this);
      return this;
    }
    const type = types[0] as EventName;
    if (events.removeListener) {
      for (const listener of stored(this, type).toReversed()) this.removeListener(type, listener);
    } else if (events[type]) {
      this._eventsCount--;
      delete events[type];
    }
    return this;
  },

  listeners(type) {
    return stored(this, type).map(original);
  },

  rawListeners(type) {
    return [...stored(this, type)];
  },

  listenerCount(type, listener) {
    if (listener) return stored(this, type).filter((each) => standsFor(each, listener)).length;
    const entry = this._events?.[type];
    return typeof entry === "function" ? 1 : (entry?.length ?? 0);
  },

  eventNames() {
    return Reflect.ownKeys(this._events ?? {});
  },
};

// Enumerable, because mixins copy the prototype with `for...in`.
Object.assign(EventEmitter.prototype, { _events: undefined, _eventsCount: 0, _maxListeners: undefined }, methods);
Object.defineProperty(EventEmitter.prototype, kCapture, { value: false, writable: true });

Object.defineProperties(EventEmitter, {
  captureRejections: {
    enumerable: true,
    get: () => EventEmitter.prototype[kCapture],
    set(value: unknown) {
      validateBoolean(value, "EventEmitter.captureRejections");
      EventEmitter.prototype[kCapture] = value;
    },
  },
  defaultMaxListeners: {
    enumerable: true,
    get: () => defaultMaxListeners,
    set(value: unknown) {
      validateNumber(value, "defaultMaxListeners", 0);
      defaultMaxListeners = value;
    },
  },
});

export default EventEmitter as unknown as typeof NodeEventEmitter;

// `once` and `on`: events as a promise and as an async iterator.
import type { EventEmitter } from "node:events";
import { AbortError, invalidArgType } from "../../internal/errors.ts";
import { validateAbortSignal, validateInteger, validateObject } from "../../internal/validate.ts";
import type { EventName, Listener } from "./emitter.ts";
import { addAbortListener } from "./targets.ts";

type Source = (EventEmitter | EventTarget) & { pause?(): unknown; resume?(): unknown };

interface OnOptions {
  signal?: AbortSignal;
  close?: EventName[];
  highWaterMark?: number;
  lowWaterMark?: number;
  /** The spellings of Node 20. */
  highWatermark?: number;
  lowWatermark?: number;
}

const isEmitter = (source: Source): source is EventEmitter =>
  typeof (source as EventEmitter | undefined)?.on === "function";

/** Listeners that are all removed together. */
class Subscriptions {
  readonly #source: Source;
  readonly #removers: (() => void)[] = [];

  constructor(source: Source) {
    if (!isEmitter(source) && typeof source?.addEventListener !== "function") {
      throw invalidArgType("emitter", "EventEmitter", source);
    }
    this.#source = source;
  }

  listen(name: EventName, listener: Listener, method: "on" | "once" = "on"): void {
    const source = this.#source;
    if (isEmitter(source)) {
      source[method](name, listener);
      this.#removers.push(() => source.removeListener(name, listener));
    } else {
      source.addEventListener(name as string, listener);
      this.#removers.push(() => source.removeEventListener(name as string, listener));
    }
  }

  /** Calls `fail` on an abort, and on an `error` event unless that is the event awaited. */
  listenForFailure(awaited: EventName, signal: AbortSignal | undefined, fail: Listener): void {
    if (awaited !== "error" && isEmitter(this.#source)) this.listen("error", fail);
    if (!signal) return;
    this.#removers.push(addAbortListener(signal, () => fail(abortedBy(signal)))[Symbol.dispose]);
  }

  removeAll(): void {
    for (const remove of this.#removers.splice(0)) remove();
  }
}

const abortedBy = (signal: AbortSignal) => new AbortError(undefined, { cause: signal.reason });

function liveSignal(options: { signal?: AbortSignal }): AbortSignal | undefined {
  validateObject(options, "options");
  const signal = options.signal;
  validateAbortSignal(signal, "options.signal");
  if (signal?.aborted) throw abortedBy(signal);
  return signal;
}

export async function once(
  emitter: Source,
  name: EventName,
  options: { signal?: AbortSignal } = {},
): Promise<unknown[]> {
  const signal = liveSignal(options);
  const subscriptions = new Subscriptions(emitter);
  return new Promise((resolve, reject) => {
    const succeed: Listener = (...args) => {
      subscriptions.removeAll();
      resolve(args);
    };
    subscriptions.listen(name, succeed, "once");
    subscriptions.listenForFailure(name, signal, (error) => {
      subscriptions.removeAll();
      reject(error);
    });
  });
}

export function on(emitter: Source, name: EventName, options: OnOptions = {}) {
  return iterateEvents(emitter, name, options, (args) => args);
}

const AsyncIteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}).prototype);
const DONE = { value: undefined, done: true } as const;

/** Yields `select(args)` for each event, and pauses the emitter while too many are unread. */
export function iterateEvents<T>(
  emitter: Source,
  name: EventName,
  options: OnOptions,
  select: (args: unknown[]) => T,
): NodeJS.AsyncIterator<T> {
  const signal = liveSignal(options);
  const high = options.highWaterMark ?? options.highWatermark ?? Number.MAX_SAFE_INTEGER;
  const low = options.lowWaterMark ?? options.lowWatermark ?? 1;
  validateInteger(high, "options.highWaterMark", 1);
  validateInteger(low, "options.lowWaterMark", 1);

  const subscriptions = new Subscriptions(emitter);
  const readers: PromiseWithResolvers<IteratorResult<T>>[] = [];
  // Two stacks make a queue; `shift` is slow on the long array that one chunk of lines can give.
  let arrived: T[] = [];
  let leaving: T[] = [];
  const unread = () => arrived.length + leaving.length;
  let paused = false;
  let finished = false;
  let failure: { error: unknown } | undefined;

  function finish(): Promise<IteratorResult<T>> {
    subscriptions.removeAll();
    finished = true;
    // A closed readline refuses to be resumed.
    paused = false;
    for (const reader of readers.splice(0)) reader.resolve({ ...DONE });
    return Promise.resolve({ ...DONE });
  }

  function fail(error: unknown): void {
    const reader = readers.shift();
    if (reader) reader.reject(error);
    else failure = { error };
    finish();
  }

  function next(): Promise<IteratorResult<T>> {
    if (unread() > 0) {
      if (leaving.length === 0) [leaving, arrived] = [arrived.reverse(), leaving];
      const value = leaving.pop() as T;
      if (paused && unread() < low) {
        paused = false;
        emitter.resume?.();
      }
      return Promise.resolve({ value, done: false });
    }
    if (failure) {
      const { error } = failure;
      failure = undefined;
      return Promise.reject(error);
    }
    if (finished) return finish();
    const reader = Promise.withResolvers<IteratorResult<T>>();
    readers.push(reader);
    return reader.promise;
  }

  subscriptions.listen(name, (...args) => {
    const value = select(args);
    const reader = readers.shift();
    if (reader) return reader.resolve({ value, done: false });
    arrived.push(value);
    if (paused || unread() <= high) return;
    paused = true;
    emitter.pause?.();
  });
  subscriptions.listenForFailure(name, signal, fail);
  for (const closing of options.close ?? []) subscriptions.listen(closing, finish);

  const iterator = {
    next,
    return: finish,
    throw(error: unknown) {
      if (!(error instanceof Error)) {
        throw invalidArgType("EventEmitter.AsyncIterator", "Error", error);
      }
      fail(error);
    },
    [Symbol.for("nodejs.watermarkData")]: {
      low,
      high,
      get size() {
        return unread();
      },
      get isPaused() {
        return paused;
      },
    },
  };
  return Object.setPrototypeOf(iterator, AsyncIteratorPrototype);
}

// util.debounce and util.throttle

import { AbortError, invalidArgType, nodeError } from "../../internal/errors.ts";
import {
  type AnyFunction,
  validateAbortSignal,
  validateBoolean,
  validateFunction,
  validateInt32,
  validateInteger,
  validateObject,
  validateOneOf,
} from "../../internal/validate.ts";
import { now } from "../../runtime/loop.ts";
import { clearTimeout, setTimeout } from "../timers/index.ts";
import { isPromise } from "./types.ts";

type Call = PromiseWithResolvers<unknown> & { args: unknown[] };

export function markPromiseAsHandled(promise: unknown): void {
  if (!isPromise(promise)) throw invalidArgType("promise", "Promise", promise);
  Promise.prototype.then.call(promise, undefined, () => {});
}

const cancellation = (cause: unknown) => new AbortError(undefined, cause === undefined ? undefined : { cause });

/** The waiting calls and the timer that both wrappers have, and the controls over them. */
class Backlog {
  readonly calls: Call[] = [];
  timer: ReturnType<typeof setTimeout> | undefined;
  readonly wrapper: (...args: unknown[]) => Promise<unknown>;
  readonly #fn: AnyFunction;
  #keepsRunAlive = true;

  constructor(fn: AnyFunction, signal: AbortSignal | undefined, accept: (call: Call) => void, onCancel?: () => void) {
    validateAbortSignal(signal, "options.signal");
    if (signal?.aborted) throw cancellation(signal.reason);
    this.#fn = fn;
    this.wrapper = (...args) => {
      const call = { ...Promise.withResolvers(), args };
      if (signal?.aborted) call.reject(cancellation(signal.reason));
      else accept(call);
      return call.promise;
    };
    const cancel = (reason?: unknown) => {
      this.stopTimer();
      onCancel?.();
      this.rejectAll(cancellation(reason));
    };
    signal?.addEventListener("abort", () => cancel(signal.reason), { once: true });
    Object.assign(this.wrapper, { cancel, ref: () => this.#setRef(true), unref: () => this.#setRef(false) });
    Object.defineProperties(this.wrapper, {
      name: { value: fn.name },
      length: { value: fn.length },
      pending: { get: () => this.calls.at(-1)?.promise ?? null },
      pendingCount: { get: () => this.calls.length },
    });
  }

  #setRef(keepsRunAlive: boolean): unknown {
    this.#keepsRunAlive = keepsRunAlive;
    this.timer?.[keepsRunAlive ? "ref" : "unref"]();
    return this.wrapper;
  }

  startTimer(delay: number, callback: () => void): void {
    this.stopTimer();
    this.timer = setTimeout(() => {
      this.timer = undefined;
      callback();
    }, delay);
    this.#setRef(this.#keepsRunAlive);
  }

  stopTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  rejectAll(error: Error): void {
    for (const call of this.calls.splice(0)) call.reject(error);
  }

  /** Runs the function once, with the arguments of the last of `calls`, and settles them all. */
  run(calls: Call[]): Promise<unknown> {
    const result = Promise.try(() => Reflect.apply(this.#fn, this.wrapper, calls[calls.length - 1].args));
    for (const call of calls) call.resolve(result);
    return result;
  }
}

export function debounce(
  fn: unknown,
  wait: number,
  options: { leading?: boolean; rejectOnCancel?: boolean; signal?: AbortSignal } = {},
) {
  validateFunction(fn, "fn");
  validateInt32(wait, "wait", 0);
  validateObject(options, "options");
  const { leading = false, rejectOnCancel = false, signal } = options;
  validateBoolean(leading, "options.leading");
  validateBoolean(rejectOnCancel, "options.rejectOnCancel");

  function flush(): void {
    if (backlog.calls.length === 0) return;
    backlog.stopTimer();
    backlog.run(backlog.calls.splice(0));
  }

  const backlog: Backlog = new Backlog(fn, signal, (call) => {
    const runsNow = leading && backlog.timer === undefined;
    const superseded = backlog.calls.at(-1);
    if (superseded) markPromiseAsHandled(superseded.promise);
    if (superseded && rejectOnCancel) backlog.rejectAll(new AbortError("The debounced call was superseded"));
    backlog.startTimer(wait, flush);
    if (runsNow) backlog.run([call]);
    else backlog.calls.push(call);
  });
  return Object.assign(backlog.wrapper, { flush });
}

interface ThrottleOptions {
  concurrency?: number;
  maxPending?: number;
  overflow?: "queue" | "drop";
  signal?: AbortSignal;
  strict?: boolean;
}

export function throttle(fn: unknown, limit: number, interval: number, options: ThrottleOptions = {}) {
  validateFunction(fn, "fn");
  validateInteger(limit, "limit", 1);
  validateInt32(interval, "interval", 0);
  validateObject(options, "options");
  const unlimited = Number.POSITIVE_INFINITY;
  const { concurrency = unlimited, maxPending = unlimited, overflow = "queue", signal, strict = false } = options;
  if (concurrency !== unlimited) validateInteger(concurrency, "options.concurrency", 1);
  if (maxPending !== unlimited) validateInteger(maxPending, "options.maxPending", 0);
  validateOneOf(overflow, "options.overflow", ["queue", "drop"]);
  validateBoolean(strict, "options.strict");

  /** When the calls of the current window began. A strict window slides; another ends all at once. */
  const starts: number[] = [];
  let active = 0;

  function timeUntilFree(): number {
    const time = now();
    while (starts.length > 0 && time - starts[0] >= interval) starts.splice(0, strict ? 1 : starts.length);
    return starts.length < limit ? 0 : starts[0] + interval - time;
  }

  function start(call: Call): void {
    const finish = () => {
      active--;
      drain();
    };
    starts.push(now());
    active++;
    backlog.run([call]).then(finish, finish);
  }

  function drain(): void {
    while (backlog.calls.length > 0 && active < concurrency) {
      const delay = timeUntilFree();
      if (delay > 0) {
        if (backlog.timer === undefined) backlog.startTimer(Math.ceil(delay), drain);
        return;
      }
      start(backlog.calls.shift() as Call);
    }
  }

  const hasImmediateCapacity = (): boolean =>
    !signal?.aborted && backlog.calls.length === 0 && active < concurrency && timeUntilFree() === 0;

  function accept(call: Call): void {
    if (hasImmediateCapacity()) {
      start(call);
    } else if (overflow === "drop" || backlog.calls.length >= maxPending) {
      markPromiseAsHandled(call.promise);
      call.reject(nodeError(Error, "ERR_THROTTLED", "The call was dropped by the throttled function"));
    } else {
      backlog.calls.push(call);
      drain();
    }
  }

  const backlog: Backlog = new Backlog(fn, signal, accept, () => starts.splice(0));
  Object.defineProperty(backlog.wrapper, "activeCount", { get: () => active });
  return Object.assign(backlog.wrapper, { hasImmediateCapacity });
}

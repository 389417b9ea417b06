import type { TimerOptions } from "node:timers";
import type * as NodeTimers from "node:timers/promises";
import { AbortError, nodeError } from "../../internal/errors.ts";
import { validateAbortSignal, validateBoolean, validateNumber, validateObject } from "../../internal/validate.ts";
import { Immediate, Timeout } from "./index.ts";

const abortError = (signal: AbortSignal) => new AbortError(undefined, { cause: signal.reason });

function checkOptions(delay: unknown, options: TimerOptions): void {
  if (delay !== undefined) validateNumber(delay, "delay");
  validateObject(options, "options");
  validateAbortSignal(options.signal, "options.signal");
  if (options.ref !== undefined) validateBoolean(options.ref, "options.ref");
  if (options.signal?.aborted) throw abortError(options.signal);
}

function waitFor<T>(start: (fire: () => void) => Timeout | Immediate, value: T, options: TimerOptions): Promise<T> {
  const { signal } = options;
  return new Promise((resolve, reject) => {
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    function abort(this: AbortSignal) {
      timer[Symbol.dispose]();
      reject(abortError(this));
    }
    if (options.ref === false) timer.unref();
    signal?.addEventListener("abort", abort, { once: true });
  });
}

function setTimeout<T = void>(delay?: number, value?: T, options: TimerOptions = {}): Promise<T> {
  return Promise.try(() => {
    checkOptions(delay, options);
    return waitFor((fire) => new Timeout(fire, delay, [], false), value as T, options);
  });
}

function setImmediate<T = void>(value?: T, options: TimerOptions = {}): Promise<T> {
  return Promise.try(() => {
    checkOptions(undefined, options);
    return waitFor((fire) => new Immediate(fire, []), value as T, options);
  });
}

async function* setInterval<T = void>(delay?: number, value?: T, options: TimerOptions = {}): AsyncGenerator<T> {
  checkOptions(delay, options);
  const { signal } = options;
  let due = 0;
  let wake = () => {};
  const tick = () => {
    due++;
    wake();
  };
  using timer = new Timeout(tick, delay, [], true);
  const abort = () => {
    timer.close();
    wake();
  };
  if (options.ref === false) timer.unref();
  signal?.addEventListener("abort", abort, { once: true });
  try {
    while (!signal?.aborted) {
      if (due === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      for (; due > 0; due--) yield value as T;
    }
    throw abortError(signal);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

class Scheduler {
  constructor() {
    throw nodeError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
  }

  wait(delay: number, options?: { signal?: AbortSignal }): Promise<void> {
    return setTimeout(delay, undefined, options);
  }

  yield(): Promise<void> {
    return setImmediate();
  }
}

const scheduler: Scheduler = Object.create(Scheduler.prototype);

export default { setTimeout, setImmediate, setInterval, scheduler } satisfies typeof NodeTimers;

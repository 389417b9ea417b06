// Each operation is written once, and its synchronous, callback and promise forms are made here.
//
// There is no thread pool: an asynchronous form does its work during the call, where an error's
// stack still names the caller, and delivers the outcome on the next turn of the loop.
import { validateFunction } from "../../internal/validate.ts";
import { completeLater } from "../../runtime/loop.ts";
import { throwIfAborted } from "./errors.ts";

/** Gives a promise only when it must wait, which it never does for a synchronous call. */
export type Work<T> = (isSync: boolean) => T | Promise<T>;

/** Checks the arguments, and gives the work to do. Every form throws or rejects a bad argument at once. */
export type Operation<T> = (...args: unknown[]) => Work<T>;

export type Callback = (error: unknown, ...results: unknown[]) => void;

export function named<F extends object>(name: string, fn: F): F {
  return Object.defineProperty(fn, "name", { value: name });
}

export function runSync<T>(work: Work<T>): T {
  return work(true) as T;
}

export function runAsync<T>(work: Work<T>, succeed: (result: T) => void, fail: (error: unknown) => void): void {
  try {
    const result = work(false);
    if (result instanceof Promise) {
      result.then(
        (value) => completeLater(() => succeed(value)),
        (error) => completeLater(() => fail(error)),
      );
    } else {
      completeLater(() => succeed(result));
    }
  } catch (error) {
    completeLater(() => fail(error));
  }
}

/** `prepare` may throw, which rejects. */
export function promised<T>(prepare: () => Work<T>): Promise<T> {
  return new Promise((resolve, reject) => runAsync(prepare(), resolve, reject));
}

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => completeLater(resolve));
}

/** Continues from the outcome of some work, at once if that did not have to wait. */
export function andThen<T, U>(outcome: T | Promise<T>, next: (value: T) => U | Promise<U>): U | Promise<U> {
  return outcome instanceof Promise ? outcome.then(next) : next(outcome);
}

/** `try`/`finally` for work that may have to wait. */
export function andFinally<T>(work: () => T | Promise<T>, cleanUp: () => void): T | Promise<T> {
  let outcome: T | Promise<T> | undefined;
  try {
    outcome = work();
    return outcome instanceof Promise ? outcome.finally(cleanUp) : outcome;
  } finally {
    if (!(outcome instanceof Promise)) cleanUp();
  }
}

/** Puts off asynchronous work for a turn, so that aborting just after the call still stops it. */
export function abortable<T>(signal: AbortSignal | undefined, work: Work<T>): Work<T> {
  if (!signal) return work;
  const later = async () => {
    throwIfAborted(signal);
    await nextTurn();
    throwIfAborted(signal);
    return work(false);
  };
  return (isSync) => (isSync ? work(true) : later());
}

export function syncForm<T>(name: string, operation: Operation<T>): (...args: unknown[]) => T {
  return named(name, (...args) => operation(...args)(true) as T);
}

export function promiseForm<T>(name: string, operation: Operation<T>): (...args: unknown[]) => Promise<T> {
  return named(name, (...args) => new Promise((resolve, reject) => runAsync(operation(...args), resolve, reject)));
}

/** Takes the callback from the end of the arguments, and prepares the work from those before it. */
export function splitCallback<W>(args: unknown[], prepare: (...args: unknown[]) => W): [W, Callback] {
  const index = args.findLastIndex((arg) => typeof arg === "function");
  const work = prepare(...(index < 0 ? args : args.slice(0, index)));
  const callback = args[index < 0 ? prepare.length : index];
  validateFunction(callback, "cb");
  return [work, callback as Callback];
}

export function callbackForm<T>(name: string, operation: Operation<T>): (...args: unknown[]) => void {
  return named(name, (...args) => {
    const [work, callback] = splitCallback(args, operation);
    runAsync(work, (result) => (result === undefined ? callback(null) : callback(null, result)), callback);
  });
}

/** A read or a write: work that gives a count, and the buffer that its caller gets back with it. */
export interface Transfer {
  work: Work<number>;
  buffer: unknown;
}

export type TransferOperation = (...args: unknown[]) => Transfer;
export type TransferFields = readonly [count: "bytesRead" | "bytesWritten", buffer: "buffer" | "buffers"];

export function syncTransfer(name: string, operation: TransferOperation): (...args: unknown[]) => number {
  return named(name, (...args) => operation(...args).work(true) as number);
}

export function callbackTransfer(name: string, operation: TransferOperation, fields: TransferFields) {
  const transfer = named(name, (...args: unknown[]) => {
    const [{ work, buffer }, callback] = splitCallback(args, operation);
    runAsync(
      work,
      (count) => callback(null, count, buffer),
      (error) => callback(error, 0, buffer),
    );
  });
  return withPromisified(transfer, (...args) => {
    const { promise, resolve, reject } = Promise.withResolvers();
    const settle: Callback = (error, count, buffer) =>
      error ? reject(error) : resolve({ [fields[0]]: count, [fields[1]]: buffer });
    Promise.try(transfer, ...args, settle).catch(reject);
    return promise;
  });
}

/** Says what `util.promisify` makes of a function whose callback is not the usual one. */
export function withPromisified<F extends { name: string }>(fn: F, promisified: (...args: unknown[]) => unknown): F {
  const value = named(fn.name, promisified);
  return Object.defineProperty(fn, Symbol.for("nodejs.util.promisify.custom"), { value, configurable: true });
}

// The parts of util that wrap or rewire functions.

import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { type AnyFunction, validateFunction, validateString } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { currentProcess } from "./environment.ts";
import { isPromise } from "./types.ts";

const CUSTOM_PROMISIFY = Symbol.for("nodejs.util.promisify.custom");

function markPromisified<F extends AnyFunction>(fn: F): F {
  return Object.defineProperty(fn, CUSTOM_PROMISIFY, { value: fn, configurable: true });
}

export const promisify = function promisify(original: unknown) {
  validateFunction(original, "original");
  const custom: unknown = Reflect.get(original, CUSTOM_PROMISIFY);
  if (custom) {
    validateFunction(custom, "util.promisify.custom");
    return markPromisified(custom);
  }
  const promisified = function (this: unknown, ...args: unknown[]) {
    return new Promise((resolve, reject) => {
      const callback = (error: unknown, value: unknown) => (error ? reject(error) : resolve(value));
      if (isPromise(Reflect.apply(original, this, [...args, callback]))) {
        const message = "Calling promisify on a function that returns a Promise is likely a mistake.";
        currentProcess().emitWarning(message, "DeprecationWarning", "DEP0174");
      }
    });
  };
  Object.setPrototypeOf(promisified, Object.getPrototypeOf(original));
  return Object.defineProperties(markPromisified(promisified), Object.getOwnPropertyDescriptors(original));
} as unknown as typeof import("node:util").promisify;
Object.assign(promisify, { custom: CUSTOM_PROMISIFY });

function falsyRejection(reason: unknown): Error {
  return Object.assign(nodeError(Error, "ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), {
    reason,
  });
}

export function callbackify(original: unknown): AnyFunction {
  validateFunction(original, "original");
  const callbackified = function (this: unknown, ...args: unknown[]): void {
    const callback = args.pop();
    validateFunction(callback, "last argument");
    const finish = (...results: unknown[]) => nextTick(() => Reflect.apply(callback, this, results));
    (Reflect.apply(original, this, args) as Promise<unknown>).then(
      (value) => finish(null, value),
      (reason) => finish(reason || falsyRejection(reason)),
    );
  };
  const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(original);
  if (typeof properties.length?.value === "number") properties.length.value++;
  if (typeof properties.name?.value === "string") properties.name.value += "Callbackified";
  return Object.defineProperties(callbackified, properties);
}

export function inherits(child: { prototype: object } | null, parent: { prototype?: object } | null): void {
  if (child === undefined || child === null) throw invalidArgType("ctor", "Function", child);
  if (parent === undefined || parent === null) throw invalidArgType("superCtor", "Function", parent);
  if (parent.prototype === undefined) throw invalidArgType("superCtor.prototype", "Object", undefined);
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

const warnedCodes = new Set<string>();

export function deprecate<F extends AnyFunction>(
  fn: F,
  message: string,
  code?: string,
  { modifyPrototype = true } = {},
): F {
  if (code !== undefined) validateString(code, "code");
  let hasWarned = false;
  function deprecated(this: unknown, ...args: unknown[]): unknown {
    if (!hasWarned && !currentProcess().noDeprecation) {
      hasWarned = true;
      if (code === undefined || !warnedCodes.has(code))
        currentProcess().emitWarning(message, "DeprecationWarning", code);
      if (code !== undefined) warnedCodes.add(code);
    }
    return new.target ? Reflect.construct(fn, args, new.target) : Reflect.apply(fn, this, args);
  }
  if (modifyPrototype) {
    Object.setPrototypeOf(deprecated, fn);
    if (fn.prototype) deprecated.prototype = fn.prototype;
    Object.defineProperty(deprecated, "length", { value: fn.length });
  }
  return deprecated as unknown as F;
}

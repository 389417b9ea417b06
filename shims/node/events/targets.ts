// The functions of `events` that take an EventTarget as well as an EventEmitter.
import { eventTargetData, kResistStopImmediatePropagation } from "ext:deno_web/02_event.js";
import { invalidArgType } from "../../internal/errors.ts";
import { validateAbortSignal, validateFunction, validateNumber } from "../../internal/validate.ts";
import { AbortSignal } from "../../web/standard.ts";
import EventEmitter, { type EventName } from "./emitter.ts";

type Emitter = InstanceType<typeof EventEmitter>;
type Source = Emitter | EventTarget;
type TargetData = { listeners: Record<EventName, { callback: unknown }[] | undefined> };

const targetLimits = new WeakMap<Source, number>();

function has(source: Source, method: keyof Emitter): source is Emitter {
  return typeof (source as Emitter | undefined)?.[method] === "function";
}

function dataOf(target: Source, argumentName: string): TargetData {
  const data = Reflect.get(Object(target), eventTargetData);
  if (!data) throw invalidArgType(argumentName, ["EventEmitter", "EventTarget"], target);
  return data;
}

export function getEventListeners(source: Source, type: EventName): unknown[] {
  if (has(source, "listeners")) return source.listeners(type);
  return dataOf(source, "emitter").listeners[type]?.map(({ callback }) => callback) ?? [];
}

export function listenerCount(source: Source, type: EventName): number {
  return has(source, "listenerCount") ? source.listenerCount(type) : getEventListeners(source, type).length;
}

export function getMaxListeners(source: Source): number {
  if (has(source, "getMaxListeners")) return source.getMaxListeners();
  dataOf(source, "emitter");
  return targetLimits.get(source) ?? (source instanceof AbortSignal ? 0 : EventEmitter.defaultMaxListeners);
}

export function setMaxListeners(limit = EventEmitter.defaultMaxListeners, ...sources: Source[]): void {
  validateNumber(limit, "setMaxListeners", 0);
  if (sources.length === 0) EventEmitter.defaultMaxListeners = limit;
  for (const source of sources) {
    if (has(source, "setMaxListeners")) {
      source.setMaxListeners(limit);
    } else {
      dataOf(source, "eventTargets");
      targetLimits.set(source, limit);
    }
  }
}

export function addAbortListener(signal: globalThis.AbortSignal, listener: (event?: Event) => void): Disposable {
  if (signal === undefined) throw invalidArgType("signal", "AbortSignal", signal);
  validateAbortSignal(signal, "signal");
  validateFunction(listener, "listener");
  if (signal.aborted) queueMicrotask(listener);
  else signal.addEventListener("abort", listener, { once: true, [kResistStopImmediatePropagation]: true });
  return { [Symbol.dispose]: () => signal.removeEventListener("abort", listener) };
}

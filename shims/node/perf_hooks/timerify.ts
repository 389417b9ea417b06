// deno_web's observers know marks and measures only, so `function` entries are delivered here.
import { invalidArgType } from "../../internal/errors.ts";
import { validateFunction, validateObject } from "../../internal/validate.ts";
import { PerformanceObserver, performance } from "../../web/standard.ts";
import timers from "../timers/index.ts";
import { NS_PER_MS, RecordableHistogram } from "./histogram.ts";

type Entry = { name: string; entryType: "function"; startTime: number; duration: number; detail: unknown[] };

/** Each observer of functions, with the entries that it has not been given yet. */
const undelivered = new Map<object, Entry[]>();

const { observe, disconnect } = PerformanceObserver.prototype;
Object.assign(PerformanceObserver.prototype, {
  observe(options: Parameters<typeof observe>[0]) {
    observe.call(this, options);
    const { type, entryTypes } = options as { type?: string; entryTypes?: string[] };
    if (type === "function" || entryTypes?.includes("function")) undelivered.set(this, []);
  },
  disconnect() {
    disconnect.call(this);
    undelivered.delete(this);
  },
});

function deliver(observer: object): void {
  const entries = undelivered.get(observer)?.splice(0);
  // deno_web does not export this key.
  const key = Object.getOwnPropertySymbols(observer).find(({ description }) => description === "[[callback]]");
  if (!entries || !key) return;
  const getEntriesByType = (type = "function") => entries.filter(({ entryType }) => entryType === type);
  const getEntriesByName = (name: string, type?: string) => getEntriesByType(type).filter((each) => each.name === name);
  Reflect.get(observer, key)({ getEntries: () => [...entries], getEntriesByType, getEntriesByName }, observer);
}

export function timerify<F>(fn: F, options: { histogram?: RecordableHistogram } = {}): F {
  validateFunction(fn, "fn");
  validateObject(options, "options");
  const { histogram } = options;
  if (histogram !== undefined && !(histogram instanceof RecordableHistogram)) {
    throw invalidArgType("options.histogram", "RecordableHistogram", histogram);
  }
  const original = fn;

  function timerified(this: unknown, ...detail: unknown[]): unknown {
    const startTime = performance.now();
    const report = () => {
      const duration = performance.now() - startTime;
      histogram?.record(Math.max(1, Math.ceil(duration * NS_PER_MS)));
      const entry: Entry = { ...detail, name: original.name, entryType: "function", startTime, duration, detail };
      for (const [observer, entries] of undelivered) {
        if (entries.push(entry) === 1) timers.setImmediate(() => deliver(observer));
      }
    };
    const result = new.target ? Reflect.construct(original, detail) : Reflect.apply(original, this, detail);
    if (!new.target && typeof result?.finally === "function") return result.finally(report);
    report();
    return result;
  }

  return Object.defineProperties(timerified, {
    name: { value: `timerified ${fn.name}` },
    length: { value: fn.length },
  }) as F;
}

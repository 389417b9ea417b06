import type { CreateHistogramOptions } from "node:perf_hooks";
import { invalidArgType, outOfRange } from "../../internal/errors.ts";
import { validateInteger, validateNumber, validateObject } from "../../internal/validate.ts";
import { performance } from "../../web/standard.ts";
import timers from "../timers/index.ts";

export const NS_PER_MS = 1e6;
const EMPTY_MINIMUM = 2n ** 63n - 1n;
const kRecord = Symbol("record");

/** Counts values, each rounded to so many significant digits that memory stays bounded. */
export class Histogram {
  readonly #counts = new Map<number, number>();
  readonly #highest: number;
  readonly #step: number;
  readonly #bits: number;
  #exceeds = 0;

  constructor(options: CreateHistogramOptions = {}) {
    validateObject(options, "options");
    const { lowest = 1, highest = Number.MAX_SAFE_INTEGER, figures = 3 } = options;
    if (typeof lowest !== "bigint") validateInteger(lowest, "options.lowest", 1);
    if (typeof highest !== "bigint") validateInteger(highest, "options.highest", 2 * Number(lowest));
    validateInteger(figures, "options.figures", 1, 5);
    this.#highest = Number(highest);
    this.#step = 2 ** Math.floor(Math.log2(Number(lowest)));
    this.#bits = Math.ceil(Math.log2(2 * 10 ** figures));
  }

  protected [kRecord](source: number | Histogram): void {
    const entries = typeof source === "number" ? [[source, 1]] : [...source.#counts];
    for (const [value, count] of entries) {
      const step = Math.max(this.#step, 2 ** (Math.floor(Math.log2(value)) + 1 - this.#bits));
      const bucket = value - (value % step);
      if (value > this.#highest) this.#exceeds += count;
      else this.#counts.set(bucket, (this.#counts.get(bucket) ?? 0) + count);
    }
  }

  #sum(term: (value: number) => number): number {
    return this.#counts.entries().reduce((sum, [value, count]) => sum + term(value) * count, 0);
  }

  get count(): number {
    return this.#sum(() => 1);
  }

  get min(): number {
    return this.#counts.keys().reduce((least, value) => Math.min(least, value), Number(EMPTY_MINIMUM));
  }

  get max(): number {
    return this.#counts.keys().reduce((most, value) => Math.max(most, value), 0);
  }

  get mean(): number {
    return this.#sum((value) => value) / this.count;
  }

  get stddev(): number {
    const { mean } = this;
    return Math.sqrt(this.#sum((value) => (value - mean) ** 2) / this.count);
  }

  get exceeds(): number {
    return this.#exceeds;
  }

  percentile(percentile: number): number {
    validateNumber(percentile, "percentile");
    if (!(percentile > 0 && percentile <= 100)) throw outOfRange("percentile", "> 0 && <= 100", percentile);
    let remaining = Math.round((percentile / 100) * this.count);
    for (const [value, count] of [...this.#counts].sort(([a], [b]) => a - b)) {
      remaining -= count;
      if (remaining <= 0) return value;
    }
    return 0;
  }

  /** At 0, 50, 75, 87.5 and so on until the maximum is reached, and at 100. */
  get percentiles(): Map<number, number> {
    const { max, count } = this;
    const percentiles = new Map<number, number>();
    for (let rest = 100, value = -1; count > 0 && value < max; rest /= 2) {
      value = rest === 100 ? this.min : this.percentile(100 - rest);
      percentiles.set(100 - rest, value);
    }
    return percentiles.set(100, max);
  }

  get countBigInt(): bigint {
    return BigInt(this.count);
  }

  get minBigInt(): bigint {
    return this.count > 0 ? BigInt(this.min) : EMPTY_MINIMUM;
  }

  get maxBigInt(): bigint {
    return BigInt(this.max);
  }

  get exceedsBigInt(): bigint {
    return BigInt(this.exceeds);
  }

  get percentilesBigInt(): Map<number, bigint> {
    return new Map(this.percentiles.entries().map(([percentile, value]) => [percentile, BigInt(value)]));
  }

  percentileBigInt(percentile: number): bigint {
    return BigInt(this.percentile(percentile));
  }

  reset(): void {
    this.#counts.clear();
    this.#exceeds = 0;
  }

  toJSON() {
    const { count, min, max, mean, exceeds, stddev } = this;
    return { count, min, max, mean, exceeds, stddev, percentiles: Object.fromEntries(this.percentiles) };
  }

  [Symbol.for("nodejs.util.inspect.custom")](_depth: number, options: object, inspect: (...args: object[]) => string) {
    return `Histogram ${inspect(this.toJSON(), options)}`;
  }
}

export class RecordableHistogram extends Histogram {
  #lastDeltaAt: number | undefined;

  record(value: number | bigint): void {
    if (typeof value !== "bigint") validateInteger(value, "val", 1);
    this[kRecord](Number(value));
  }

  recordDelta(): void {
    const now = performance.now();
    if (this.#lastDeltaAt !== undefined) this[kRecord](Math.ceil((now - this.#lastDeltaAt) * NS_PER_MS));
    this.#lastDeltaAt = now;
  }

  add(other: RecordableHistogram): void {
    if (!(other instanceof RecordableHistogram)) throw invalidArgType("other", "RecordableHistogram", other);
    this[kRecord](other);
  }
}

/** The nanoseconds between the ticks of a timer, which grow when the loop is kept busy. */
export class EventLoopDelayHistogram extends Histogram {
  readonly #resolution: number;
  #timer: ReturnType<typeof timers.setInterval> | undefined;

  constructor(options: { resolution?: number } = {}) {
    super();
    validateObject(options, "options");
    this.#resolution = options.resolution ?? 10;
    validateInteger(this.#resolution, "options.resolution", 1);
  }

  enable(): boolean {
    if (this.#timer) return false;
    let previous = performance.now();
    this.#timer = timers.setInterval(() => {
      const now = performance.now();
      this[kRecord](Math.ceil((now - previous) * NS_PER_MS));
      previous = now;
    }, this.#resolution);
    this.#timer.unref();
    return true;
  }

  disable(): boolean {
    const wasEnabled = this.#timer !== undefined;
    timers.clearInterval(this.#timer);
    this.#timer = undefined;
    return wasEnabled;
  }

  [Symbol.dispose](): void {
    this.disable();
  }
}

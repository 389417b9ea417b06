import type * as NodeTimers from "node:timers";
import { validateFunction } from "../../internal/validate.ts";
import { immediates, inThisContext, now, type Task, timers } from "../../runtime/loop.ts";

type Callback = (...args: never[]) => unknown;

const MAX_DELAY = 2 ** 31 - 1;
const TASK = Symbol("task");
/** Timers whose number has been asked for, so that it can clear them. */
const numbered = new Map<number, Timeout>();
let lastId = 0;

const warnedOf = new Set<string>();

function warnOfDelay(type: string, fault: string): void {
  if (warnedOf.has(type)) return;
  if (type !== "TimeoutOverflowWarning") warnedOf.add(type);
  process.emitWarning(`${fault}.\nTimeout duration was set to 1.`, type);
}

function clampDelay(delay: unknown): number {
  const ms = delay === undefined ? 1 : (delay as number) * 1;
  if (ms >= 1 && ms <= MAX_DELAY) return ms;
  if (ms > MAX_DELAY) warnOfDelay("TimeoutOverflowWarning", `${ms} does not fit into a 32-bit signed integer`);
  else if (ms < 0) warnOfDelay("TimeoutNegativeWarning", `${ms} is a negative number`);
  else if (Number.isNaN(ms)) warnOfDelay("TimeoutNaNWarning", "NaN is not a number");
  return 1;
}

abstract class Scheduled {
  _destroyed = false;
  declare readonly [TASK]: { referenced: boolean } & Task;

  constructor() {
    Object.defineProperty(this, TASK, { value: { referenced: true, run: inThisContext(() => this.fire()) } });
  }

  protected abstract fire(): void;

  ref(): this {
    if (TASK in this) this[TASK].referenced = true;
    return this;
  }

  unref(): this {
    if (TASK in this) this[TASK].referenced = false;
    return this;
  }

  hasRef(): boolean {
    return this[TASK].referenced;
  }
}

export class Timeout extends Scheduled implements NodeJS.Timeout {
  _idleTimeout: number;
  _onTimeout: Callback & NodeJS.Timeout["_onTimeout"];
  _timerArgs: unknown[];
  _repeat: number | null;
  #id = ++lastId;
  #cleared = false;

  constructor(callback: Callback, delay: unknown, args: unknown[], repeats: boolean) {
    super();
    this._idleTimeout = clampDelay(delay);
    this._onTimeout = callback as () => void;
    this._timerArgs = args;
    this._repeat = repeats ? this._idleTimeout : null;
    this[TASK].repeats = repeats;
    this.refresh();
  }

  /** Old packages stop a timer, or make it repeat, by changing its fields. */
  protected fire(): void {
    if (!this._onTimeout || this._idleTimeout < 0) {
      this.close();
      return;
    }
    const isSingle = this._repeat === null;
    if (isSingle) {
      this._destroyed = true;
      numbered.delete(this.#id);
    } else {
      this.refresh();
    }
    Reflect.apply(this._onTimeout, this, this._timerArgs);
    if (isSingle && this._repeat) {
      this._idleTimeout = this._repeat;
      this.refresh();
    }
  }

  refresh(): this {
    if (this.#cleared) return this;
    this._destroyed = false;
    timers.set(this[TASK], now() + Math.trunc(this._idleTimeout));
    return this;
  }

  close(): this {
    this.#cleared = this._destroyed = true;
    timers.delete(this[TASK]);
    numbered.delete(this.#id);
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.toPrimitive](): number {
    if (!this._destroyed) numbered.set(this.#id, this);
    return this.#id;
  }
}

export class Immediate extends Scheduled implements NodeJS.Immediate {
  _onImmediate: Callback & NodeJS.Immediate["_onImmediate"];
  _argv: unknown[];

  constructor(callback: Callback, args: unknown[]) {
    super();
    this._onImmediate = callback as () => void;
    this._argv = args;
    immediates.add(this[TASK]);
  }

  protected fire(): void {
    this[Symbol.dispose]();
    Reflect.apply(this._onImmediate, this, this._argv);
  }

  override hasRef(): boolean {
    return !this._destroyed && super.hasRef();
  }

  [Symbol.dispose](): void {
    this._destroyed = true;
    immediates.delete(this[TASK]);
  }
}

export function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): Timeout {
  validateFunction(callback, "callback");
  return new Timeout(callback, delay, args, false);
}

export function setInterval(callback: Callback, delay?: number, ...args: unknown[]): Timeout {
  validateFunction(callback, "callback");
  return new Timeout(callback, delay, args, true);
}

export function setImmediate(callback: Callback, ...args: unknown[]): Immediate {
  validateFunction(callback, "callback");
  return new Immediate(callback, args);
}

export function clearTimeout(timer: unknown): void {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") numbered.get(Number(timer))?.close();
}

export function clearInterval(timer: unknown): void {
  clearTimeout(timer);
}

export function clearImmediate(immediate: unknown): void {
  if (immediate instanceof Immediate) immediate[Symbol.dispose]();
}

const loadPromises = (): typeof NodeTimers.promises => require("./promises.ts").default;
const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
Object.defineProperty(setTimeout, PROMISIFIED, { enumerable: true, get: () => loadPromises().setTimeout });
Object.defineProperty(setImmediate, PROMISIFIED, { enumerable: true, get: () => loadPromises().setImmediate });

export default {
  setTimeout,
  clearTimeout,
  setImmediate,
  clearImmediate,
  setInterval,
  clearInterval,
  get promises() {
    return loadPromises();
  },
} satisfies Record<keyof typeof NodeTimers, unknown>;

import type * as NodeAsyncHooks from "node:async_hooks";
import { core } from "../internal/core.ts";
import { invalidArgType, notSupported } from "../internal/errors.ts";
import { validateFunction, validateObject, validateString } from "../internal/validate.ts";

/** Never changed once made: V8 carries it into every continuation that starts under it. */
type Frame = ReadonlyMap<object, unknown> | undefined;
type Runner = <R, Args extends unknown[]>(callback: (...args: Args) => R, ...args: Args) => R;

const currentFrame = () => core.getAsyncContext() as Frame;

function runIn<R>(frame: Frame, callback: (...args: never[]) => R, self: unknown, args: unknown[]): R {
  const outer = currentFrame();
  core.setAsyncContext(frame);
  try {
    return Reflect.apply(callback, self, args);
  } finally {
    core.setAsyncContext(outer);
  }
}

export class AsyncLocalStorage<T> {
  readonly #defaultValue: T | undefined;
  readonly #name: string;

  constructor(options: { defaultValue?: T; name?: string } = {}) {
    validateObject(options, "options");
    this.#defaultValue = options.defaultValue;
    this.#name = `${options.name ?? ""}`;
  }

  static bind<F extends (...args: never[]) => unknown>(callback: F): F {
    return AsyncResource.bind(callback);
  }

  static snapshot(): Runner {
    const frame = currentFrame();
    return (callback, ...args) => runIn(frame, callback as () => never, undefined, args);
  }

  get name(): string {
    return this.#name;
  }

  getStore(): T | undefined {
    const frame = currentFrame();
    return frame?.has(this) ? (frame.get(this) as T) : this.#defaultValue;
  }

  run<R>(store: T | undefined, callback: (...args: never[]) => R, ...args: unknown[]): R {
    const [outer, earlier] = [currentFrame(), this.getStore()];
    const inner = new Map(outer).set(this, store);
    core.setAsyncContext(inner);
    try {
      return Reflect.apply(callback, null, args);
    } finally {
      // What another storage has entered meanwhile stays.
      if (currentFrame() === inner) core.setAsyncContext(outer);
      else this.enterWith(earlier);
    }
  }

  exit<R>(callback: (...args: never[]) => R, ...args: unknown[]): R {
    return this.run(undefined, callback, ...args);
  }

  enterWith(store: T | undefined): void {
    core.setAsyncContext(new Map(currentFrame()).set(this, store));
  }

  withScope(store: T): Disposable & { dispose(): void } {
    const outer = this.getStore();
    const dispose = () => this.enterWith(outer);
    this.enterWith(store);
    return { dispose, [Symbol.dispose]: dispose };
  }

  disable(): void {
    const frame = new Map(currentFrame());
    frame.delete(this);
    core.setAsyncContext(frame);
  }
}

const topLevelResource = {};
let lastAsyncId = 1;
let executing: AsyncResource | undefined;

export class AsyncResource {
  readonly #frame = currentFrame();
  readonly #id = ++lastAsyncId;
  readonly #triggerId: number;

  constructor(type: string, options: number | NodeAsyncHooks.AsyncResourceOptions = {}) {
    validateString(type, "type");
    this.#triggerId = (typeof options === "number" ? options : options.triggerAsyncId) ?? executionAsyncId();
  }

  static bind<F extends (...args: never[]) => unknown>(callback: F, type?: string, self?: unknown): F {
    validateFunction(callback, "fn");
    return new AsyncResource(type || callback.name || "bound-anonymous-fn").bind(callback, self);
  }

  bind<F extends (...args: never[]) => unknown>(callback: F, self?: unknown): F {
    validateFunction(callback, "fn");
    const resource = this;
    function bound(this: unknown, ...args: unknown[]) {
      return resource.runInAsyncScope(callback, self === undefined ? this : self, ...args);
    }
    return Object.defineProperty(bound, "length", { value: callback.length }) as unknown as F;
  }

  runInAsyncScope<R>(callback: (...args: never[]) => R, self?: unknown, ...args: unknown[]): R {
    const outer = executing;
    executing = this;
    try {
      return runIn(this.#frame, callback, self, args);
    } finally {
      executing = outer;
    }
  }

  /** There are no hooks to tell. */
  emitDestroy(): this {
    return this;
  }

  asyncId(): number {
    return this.#id;
  }

  triggerAsyncId(): number {
    return this.#triggerId;
  }
}

const executionAsyncId = () => executing?.asyncId() ?? 1;

function createHook(callbacks: NodeAsyncHooks.HookCallbacks): NodeAsyncHooks.AsyncHook {
  if (typeof callbacks !== "object" || callbacks === null) throw invalidArgType("callbacks", "Object", callbacks);
  return {
    enable() {
      throw notSupported("async_hooks.createHook", "use AsyncLocalStorage");
    },
    disable() {
      return this;
    },
  };
}

export default {
  AsyncLocalStorage,
  AsyncResource,
  createHook,
  executionAsyncId,
  executionAsyncResource: () => executing ?? topLevelResource,
  triggerAsyncId: () => executing?.triggerAsyncId() ?? 0,
  asyncWrapProviders: Object.freeze({ NONE: 0 }),
} satisfies Record<Exclude<keyof typeof NodeAsyncHooks, "RunScope">, unknown>;

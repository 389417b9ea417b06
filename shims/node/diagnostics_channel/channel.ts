import { invalidArgType } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import type { AsyncLocalStorage } from "../async_hooks.ts";

export type Name = string | symbol;
export type Subscriber = (message: unknown, name: Name) => void;
type Store = AsyncLocalStorage<unknown>;

/** Runs a subscriber's code, whose failure is an uncaught exception and no concern of the publisher. */
function isolated(action: () => void): void {
  try {
    action();
  } catch (error) {
    nextTick(() => {
      throw error;
    });
  }
}

/** A run is short, so a channel is kept to its end. */
const channels = new Map<Name, Channel>();

export class Channel {
  readonly name: Name;
  /** Replaced on each change, so that a message reaches those who were subscribed when it was published. */
  #subscribers: readonly Subscriber[] = [];
  readonly #stores = new Map<Store, (message: unknown) => unknown>();

  constructor(name: Name) {
    this.name = name;
    channels.set(name, this);
  }

  get hasSubscribers(): boolean {
    return this.#subscribers.length > 0 || this.#stores.size > 0;
  }

  subscribe(subscriber: Subscriber): void {
    validateFunction(subscriber, "subscription");
    this.#subscribers = [...this.#subscribers, subscriber];
  }

  unsubscribe(subscriber: Subscriber): boolean {
    const index = this.#subscribers.indexOf(subscriber);
    if (index >= 0) this.#subscribers = this.#subscribers.toSpliced(index, 1);
    return index >= 0;
  }

  bindStore(store: Store, transform = (message: unknown) => message): void {
    this.#stores.set(store, transform);
  }

  unbindStore(store: Store): boolean {
    return this.#stores.delete(store);
  }

  publish(message: unknown): void {
    for (const subscriber of this.#subscribers) isolated(() => subscriber(message, this.name));
  }

  withStoreScope(message: unknown): Disposable {
    const scopes = new DisposableStack();
    for (const [store, transform] of this.#stores) isolated(() => scopes.use(store.withScope(transform(message))));
    this.publish(message);
    return { [Symbol.dispose]: () => scopes.dispose() };
  }

  runStores<R>(message: unknown, action: (...args: never[]) => R, self?: unknown, ...args: unknown[]): R {
    using _ = this.withStoreScope(message);
    return Reflect.apply(action, self, args);
  }
}

export function channel(name: Name): Channel {
  if (typeof name !== "string" && typeof name !== "symbol") throw invalidArgType("channel", ["string", "symbol"], name);
  return channels.get(name) ?? new Channel(name);
}

export const hasSubscribers = (name: Name): boolean => channels.get(name)?.hasSubscribers ?? false;

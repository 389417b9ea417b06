// Sets of channels that follow one operation from its start to its end.
import { invalidArgType } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { Channel, channel, type Subscriber } from "./channel.ts";

type Context = { result?: unknown; error?: unknown };
type Action<R = unknown> = (...args: never[]) => R;
export type NameOrChannels = string | Record<string, Channel>;

function channelFor(event: string, given: NameOrChannels): Channel {
  if (typeof given === "string") return channel(`tracing:${given}:${event}`);
  if (typeof given !== "object" || given === null) {
    throw invalidArgType("nameOrChannels", ["string", "object", "TracingChannel"], given);
  }
  if (!(given[event] instanceof Channel)) throw invalidArgType(`nameOrChannels.${event}`, "Channel", given[event]);
  return given[event];
}

class ChannelSet {
  declare readonly start: Channel;
  declare readonly end: Channel;
  readonly #channels: [event: string, channel: Channel][];

  constructor(events: string[], given: NameOrChannels) {
    this.#channels = events.map((event) => [event, channelFor(event, given)]);
    for (const [event, value] of this.#channels) Object.defineProperty(this, event, { value });
  }

  get hasSubscribers(): boolean {
    return this.#channels.some(([, one]) => one.hasSubscribers);
  }

  subscribe(subscribers: Partial<Record<string, Subscriber>>): void {
    for (const [event, one] of this.#channels) if (subscribers[event]) one.subscribe(subscribers[event]);
  }

  unsubscribe(subscribers: Partial<Record<string, Subscriber>>): boolean {
    const removed = this.#channels.map(([event, one]) => !subscribers[event] || one.unsubscribe(subscribers[event]));
    return removed.every(Boolean);
  }
}

function between(start: Channel, end: Channel, context: Context): Disposable {
  const scope = new DisposableStack();
  scope.use(start.withStoreScope(context));
  scope.defer(() => end.publish(context));
  return { [Symbol.dispose]: () => scope.dispose() };
}

export class BoundedChannel extends ChannelSet {
  constructor(given: NameOrChannels) {
    super(["start", "end"], given);
  }

  withScope(context: Context = {}): Disposable {
    return between(this.start, this.end, context);
  }

  run<R>(context: Context, action: Action<R>, self?: unknown, ...args: unknown[]): R {
    using _ = this.withScope(context);
    return Reflect.apply(action, self, args);
  }
}

export class TracingChannel extends ChannelSet {
  declare readonly asyncStart: Channel;
  declare readonly asyncEnd: Channel;
  declare readonly error: Channel;

  constructor(given: NameOrChannels) {
    super(["start", "end", "asyncStart", "asyncEnd", "error"], given);
  }

  #fail(context: Context, error: unknown): void {
    context.error = error;
    this.error.publish(context);
  }

  #trace<R>(context: Context, action: () => R): R {
    using _ = between(this.start, this.end, context);
    try {
      return action();
    } catch (error) {
      this.#fail(context, error);
      throw error;
    }
  }

  #resume<R>(context: Context, action: () => R): R {
    using _ = between(this.asyncStart, this.asyncEnd, context);
    return action();
  }

  traceSync(action: Action, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!this.hasSubscribers) return Reflect.apply(action, self, args);
    return this.#trace(context, () => {
      context.result = Reflect.apply(action, self, args);
      return context.result;
    });
  }

  tracePromise(action: Action, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!this.hasSubscribers) return Reflect.apply(action, self, args);
    const fulfilled = (result: unknown) => this.#resume(Object.assign(context, { result }), () => result);
    const rejected = (error: unknown) => {
      this.#fail(context, error);
      this.#resume(context, () => undefined);
      throw error;
    };
    return this.#trace(context, () => {
      const promise = Reflect.apply(action, self, args);
      if (typeof promise?.then === "function") return promise.then(fulfilled, rejected);
      context.result = promise;
      return promise;
    });
  }

  traceCallback(action: Action, position = -1, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!this.hasSubscribers) return Reflect.apply(action, self, args);
    const callback = args.at(position);
    validateFunction(callback, "callback");
    const tracing = this;
    function traced(this: unknown, ...results: unknown[]) {
      if (results[0]) tracing.#fail(context, results[0]);
      else context.result = results[1];
      return tracing.#resume(context, () => Reflect.apply(callback as Action, this, results));
    }
    return this.#trace(context, () => Reflect.apply(action, self, args.with(position, traced)));
  }
}

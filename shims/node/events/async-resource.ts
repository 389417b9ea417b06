import type { EventEmitterAsyncResourceOptions } from "node:events";
import { validateString } from "../../internal/validate.ts";
import { AsyncResource } from "../async_hooks.ts";
import EventEmitter, { type EventName } from "./emitter.ts";

/** An emitter whose listeners run in the async context in which it was made. */
export class EventEmitterAsyncResource extends EventEmitter {
  readonly #resource;

  constructor(nameOrOptions?: string | EventEmitterAsyncResourceOptions) {
    const options = typeof nameOrOptions === "string" ? { name: nameOrOptions } : nameOrOptions;
    if (new.target === EventEmitterAsyncResource) validateString(options?.name, "options.name");
    super(options as EventEmitterAsyncResourceOptions);
    const resource = new AsyncResource(options?.name || new.target.name, options as object);
    this.#resource = Object.defineProperty(resource, "eventEmitter", { value: this });
  }

  override emit(type: EventName, ...args: unknown[]): boolean {
    return this.#resource.runInAsyncScope(() => super.emit(type, ...args));
  }

  emitDestroy(): void {
    this.#resource.emitDestroy();
  }

  get asyncId(): number {
    return this.#resource.asyncId();
  }

  get triggerAsyncId(): number {
    return this.#resource.triggerAsyncId();
  }

  get asyncResource() {
    return this.#resource;
  }
}

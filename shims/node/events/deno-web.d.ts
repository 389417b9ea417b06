declare module "ext:deno_web/02_event.js" {
  /** The key of an EventTarget's listeners. */
  export const eventTargetData: symbol;
  /** A listener option: call this listener even after `stopImmediatePropagation()`. */
  export const kResistStopImmediatePropagation: symbol;
}

import { hiddenProxy } from "../../internal/hidden-proxy.ts";

/**
 * Lets a class be called without `new`, as Node's older ones can. `initialize` serves those who
 * inherit with `Class.call(this)`.
 */
export function callable<Args extends unknown[], Instance extends object, Class>(
  Class: Class & (new (...args: Args) => Instance),
  initialize: (self: Instance, ...args: Args) => void,
): Class {
  const proxy = hiddenProxy(Class, {
    apply: (_, self, args: Args) => (self instanceof Class ? initialize(self, ...args) : new Class(...args)),
  });
  Class.prototype.constructor = proxy;
  return proxy;
}

// Proxies that stand for what is an ordinary object in Node, and so are printed as one.

const hidden = new WeakSet<object>();

export function hiddenProxy<T extends object>(target: T, handler: ProxyHandler<T>): T {
  const proxy = new Proxy(target, handler);
  hidden.add(proxy);
  return proxy;
}

export const isHiddenProxy = (value: object): boolean => hidden.has(value);

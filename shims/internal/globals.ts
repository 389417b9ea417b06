/** Defines globals that a snippet can replace. */
export function defineGlobals(values: object): void {
  for (const [name, value] of Object.entries(values)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** Defines properties that are computed on first use, and are ordinary from then on. */
export function defineLazy(target: object, loaders: Record<string, () => unknown>, enumerable = true): void {
  for (const [name, load] of Object.entries(loaders)) {
    const settle = (value: unknown) => {
      Object.defineProperty(target, name, { value, enumerable, writable: true, configurable: true });
      return value;
    };
    Object.defineProperty(target, name, { get: () => settle(load()), set: settle, enumerable, configurable: true });
  }
}

export function defineLazyGlobals(loaders: Record<string, () => unknown>): void {
  defineLazy(globalThis, loaders, false);
}

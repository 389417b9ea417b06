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

/** Gives `target` these members of a module that is loaded when one of them is first read. */
export function defineLazyFrom<Target extends object, Source, Name extends keyof Source & string>(
  target: Target,
  load: () => Source,
  names: Name[],
): Target & Pick<Source, Name> {
  defineLazy(target, Object.fromEntries(names.map((name) => [name, () => load()[name]])));
  return target as Target & Pick<Source, Name>;
}

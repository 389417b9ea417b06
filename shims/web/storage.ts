// Web Storage in memory. As in Node without `--localstorage-file`, there is only `sessionStorage`.

import { nodeError } from "../internal/errors.ts";
import { hiddenProxy } from "../internal/hidden-proxy.ts";

const items = new Map<string, string>();

export class Storage {
  constructor() {
    throw nodeError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
  }

  get length(): number {
    return items.size;
  }

  key(index: number): string | null {
    return [...items.keys()][index >>> 0] ?? null;
  }

  getItem(key: unknown): string | null {
    return items.get(`${key}`) ?? null;
  }

  setItem(key: unknown, value: unknown): void {
    items.set(`${key}`, `${value}`);
  }

  removeItem(key: unknown): void {
    items.delete(`${key}`);
  }

  clear(): void {
    items.clear();
  }
}

const isItem = (key: string | symbol): key is string => items.has(key as string) && !(key in Storage.prototype);

/** Each item is also a property. */
export const sessionStorage: Storage = hiddenProxy(Object.create(Storage.prototype), {
  get: (target, key) => (isItem(key) ? items.get(key) : target[key]),
  set: (target, key, value) =>
    typeof key === "string" ? !!items.set(key, `${value}`) : Reflect.set(target, key, value),
  has: (target, key) => isItem(key) || key in target,
  deleteProperty: (target, key) => items.delete(key as string) || Reflect.deleteProperty(target, key),
  ownKeys: () => [...items.keys()],
  getOwnPropertyDescriptor: (_, key) =>
    isItem(key) ? { value: items.get(key), writable: true, enumerable: true, configurable: true } : undefined,
});

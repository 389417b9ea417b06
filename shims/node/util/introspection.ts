// What V8 can tell about an object, and JavaScript cannot.

import { bindOps } from "../../internal/core.ts";
import { isHiddenProxy } from "../../internal/hidden-proxy.ts";
import { isBigIntObject, isBooleanObject, isNumberObject, isStringObject } from "./types.ts";

const ops = bindOps<{
  op_get_non_index_property_names(value: object, filter: number): Key[];
  op_get_constructor_name(value: object): string;
  op_get_promise_details(value: object): [state: 0 | 1 | 2, result: unknown];
  op_get_proxy_details(value: object): [target: object | null, handler: object | null] | null;
  op_preview_entries(value: object, withKind: true): [entries: unknown[], arePairs: boolean];
}>();

export type Key = string | symbol;

const ONLY_ENUMERABLE = 2;

// Taken now, so that printing still works after a snippet has replaced them.
const { keys: stringKeys, getOwnPropertySymbols } = Object;

export const isEnumerable = (value: object, key: PropertyKey) => Object.prototype.propertyIsEnumerable.call(value, key);

/** The own keys of an array that are not indices, found without listing those. */
export function namedKeys(value: object, includeHidden: boolean): Key[] {
  return ops.op_get_non_index_property_names(value, includeHidden ? 0 : ONLY_ENUMERABLE);
}

export function enumerableKeys(value: object): Key[] {
  const keys: Key[] = stringKeys(value);
  for (const symbol of getOwnPropertySymbols(value)) {
    if (isEnumerable(value, symbol)) keys.push(symbol);
  }
  return keys;
}

export const internalClassName = (value: object) => ops.op_get_constructor_name(value);

/** Target and handler of a proxy, both `null` once it is revoked. */
export const proxyParts = (value: object) =>
  isHiddenProxy(value) ? undefined : (ops.op_get_proxy_details(value) ?? undefined);

/** What is left in an iterator or held by a weak collection. Pairs lie flat in the list. */
export const previewEntries = (value: object) => ops.op_preview_entries(value, true);

export function promiseState(promise: object): ["pending" | "fulfilled" | "rejected", unknown] {
  const [state, result] = ops.op_get_promise_details(promise);
  return [(["pending", "fulfilled", "rejected"] as const)[state], result];
}

/** The primitive inside a boxed one, whatever became of its `valueOf`. */
export function unbox(value: unknown): unknown {
  if (isNumberObject(value)) return Number.prototype.valueOf.call(value);
  if (isStringObject(value)) return String.prototype.valueOf.call(value);
  if (isBooleanObject(value)) return Boolean.prototype.valueOf.call(value);
  return isBigIntObject(value) ? BigInt.prototype.valueOf.call(value) : Symbol.prototype.valueOf.call(value);
}

// node:util/types

import type { types as NodeTypes } from "node:util";
import { core } from "../../internal/core.ts";
import { isCryptoKey, isKeyObject } from "../crypto/keys/registry.ts";

export { isCryptoKey, isKeyObject };

type Types = typeof NodeTypes;
const v8 = core as unknown as Types;

/** Reads the internal slot, so a forged `Symbol.toStringTag` does not fool it. */
const typedArrayName = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), Symbol.toStringTag)
  ?.get as (this: unknown) => string | undefined;

export const typedArrayKind = (value: unknown) => typedArrayName.call(value);

const isKind =
  <T>(name: string) =>
  (value: unknown): value is T =>
    typedArrayName.call(value) === name;

export const isTypedArray = (value: unknown): value is NodeJS.TypedArray => typedArrayName.call(value) !== undefined;
export const isUint8Array = isKind<Uint8Array>("Uint8Array");

/** Errors of any realm, and objects that only inherit from `Error`. */
export const isError = (value: unknown): value is Error => value instanceof Error || v8.isNativeError(value);

export const {
  isAnyArrayBuffer,
  isArgumentsObject,
  isArrayBuffer,
  isAsyncFunction,
  isBigIntObject,
  isBooleanObject,
  isBoxedPrimitive,
  isDataView,
  isDate,
  isGeneratorFunction,
  isGeneratorObject,
  isMap,
  isMapIterator,
  isModuleNamespaceObject,
  isNativeError,
  isNumberObject,
  isPromise,
  isProxy,
  isRegExp,
  isSet,
  isSetIterator,
  isSharedArrayBuffer,
  isStringObject,
  isSymbolObject,
  isWeakMap,
  isWeakSet,
} = v8;

export default {
  isAnyArrayBuffer,
  isArgumentsObject,
  isArrayBuffer,
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction,
  isBigInt64Array: isKind("BigInt64Array"),
  isBigIntObject,
  isBigUint64Array: isKind("BigUint64Array"),
  isBooleanObject,
  isBoxedPrimitive,
  isDataView,
  isDate,
  isFloat16Array: isKind("Float16Array"),
  isFloat32Array: isKind("Float32Array"),
  isFloat64Array: isKind("Float64Array"),
  isGeneratorFunction,
  isGeneratorObject,
  isInt8Array: isKind("Int8Array"),
  isInt16Array: isKind("Int16Array"),
  isInt32Array: isKind("Int32Array"),
  isMap,
  isMapIterator,
  isModuleNamespaceObject,
  isNativeError,
  isNumberObject,
  isPromise,
  isProxy,
  isRegExp,
  isSet,
  isSetIterator,
  isSharedArrayBuffer,
  isStringObject,
  isSymbolObject,
  isTypedArray,
  isUint8Array,
  isUint8ClampedArray: isKind("Uint8ClampedArray"),
  isUint16Array: isKind("Uint16Array"),
  isUint32Array: isKind("Uint32Array"),
  isWeakMap,
  isWeakSet,
  // Nothing here makes these: externals come from native addons.
  isExternal: (_value: unknown) => false,
  isKeyObject,
  isCryptoKey,
} satisfies Record<keyof Types, (value: unknown) => boolean>;

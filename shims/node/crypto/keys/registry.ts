// The key that each KeyObject and CryptoKey holds. This file loads no other, so that any module can ask.

import type { Key } from "./material.ts";

export const keyObjects = new WeakMap<object, Key>();
export const cryptoKeys = new WeakMap<object, Key>();

export const isKeyObject = (value: unknown) => keyObjects.has(value as object);
export const isCryptoKey = (value: unknown) => cryptoKeys.has(value as object);

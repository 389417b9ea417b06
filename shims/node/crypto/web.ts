// Web Crypto: the global `crypto`.

import { DOMException } from "../../web/standard.ts";
import { typedArrayKind } from "../util/types.ts";
import { illegalConstructor } from "./errors.ts";
import { randomFillSync, randomUUID } from "./random.ts";
import type { SubtleCrypto } from "./subtle/index.ts";

const MAX_RANDOM_BYTES = 65_536;

export function getRandomValues<T extends ArrayBufferView>(array: T): T {
  if (!/int/i.test(typedArrayKind(array) ?? "")) {
    throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
  }
  if (array.byteLength > MAX_RANDOM_BYTES)
    throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
  return randomFillSync(array);
}

export class Crypto {
  constructor() {
    throw illegalConstructor();
  }

  get subtle(): SubtleCrypto {
    return require("./subtle/index.ts").subtle;
  }

  getRandomValues<T extends ArrayBufferView>(array: T): T {
    return getRandomValues(array);
  }

  randomUUID(): string {
    return randomUUID();
  }
}

Object.defineProperty(Crypto.prototype, Symbol.toStringTag, { value: "Crypto", configurable: true });

export const webcrypto: Crypto = Object.create(Crypto.prototype);

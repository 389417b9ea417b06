// Web Crypto: the global `crypto`.

import { invalidArgType } from "../../internal/errors.ts";
import { DOMException } from "../../web/standard.ts";
import { isArrayBuffer, typedArrayKind } from "../util/types.ts";
import { absentFunctions } from "./absent.ts";
import { findAlgorithm } from "./algorithms.ts";
import { Digest } from "./digest.ts";
import { randomFillSync, randomUUID } from "./random.ts";

const MAX_RANDOM_BYTES = 65_536;
const WEB_DIGEST = /^SHA(?:-1|3?-(?:256|384|512))$/i;

export function getRandomValues<T extends ArrayBufferView>(array: T): T {
  if (!/int/i.test(typedArrayKind(array) ?? "")) {
    throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
  }
  if (array.byteLength > MAX_RANDOM_BYTES)
    throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
  return randomFillSync(array);
}

class SubtleCrypto {
  async digest(identifier: string | { name: string }, data: unknown): Promise<ArrayBuffer> {
    if (!ArrayBuffer.isView(data) && !isArrayBuffer(data)) {
      throw invalidArgType("data", ["ArrayBuffer", "Buffer", "TypedArray", "DataView"], data);
    }
    const name = String(typeof identifier === "object" ? identifier?.name : identifier);
    const algorithm = WEB_DIGEST.test(name) ? findAlgorithm(name) : undefined;
    if (algorithm === undefined) throw new DOMException("Unrecognized algorithm name", "NotSupportedError");
    return new Digest(algorithm).update(data).end(algorithm.length).buffer;
  }
}

const KEY_METHODS = [
  "generateKey",
  "importKey",
  "exportKey",
  "getPublicKey",
  "wrapKey",
  "unwrapKey",
  "deriveKey",
  "deriveBits",
];
const MESSAGE_METHODS = ["encrypt", "decrypt", "sign", "verify"];
const ENCAPSULATION_METHODS = ["encapsulateBits", "encapsulateKey", "decapsulateBits", "decapsulateKey"];
const absentMethods = absentFunctions("crypto.subtle", [...KEY_METHODS, ...MESSAGE_METHODS, ...ENCAPSULATION_METHODS]);
for (const [name, absent] of Object.entries(absentMethods))
  Object.assign(SubtleCrypto.prototype, { [name]: async () => absent() });

const subtle = new SubtleCrypto();

class Crypto {
  get subtle(): SubtleCrypto {
    return subtle;
  }

  getRandomValues<T extends ArrayBufferView>(array: T): T {
    return getRandomValues(array);
  }

  randomUUID(): string {
    return randomUUID();
  }
}

for (const Class of [Crypto, SubtleCrypto]) {
  Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: Class.name, configurable: true });
}

export const webcrypto = new Crypto();

import { nodeError } from "../../../internal/errors.ts";
import { illegalConstructor } from "../errors.ts";
import { type Key, typeOf } from "../keys/material.ts";
import { cryptoKeys } from "../keys/registry.ts";

export const USAGES = [
  "encrypt",
  "decrypt",
  "sign",
  "verify",
  "deriveKey",
  "deriveBits",
  "wrapKey",
  "unwrapKey",
] as const;
export type Usage = (typeof USAGES)[number];

export interface KeyAlgorithm {
  name: string;
  length?: number;
  hash?: { name: string };
  namedCurve?: string;
  modulusLength?: number;
  publicExponent?: Uint8Array;
}

export interface KeyState<K extends Key = Key> {
  key: K;
  algorithm: KeyAlgorithm;
  extractable: boolean;
  usages: Usage[];
}

const states = new WeakMap<object, KeyState>();

export function stateOf(value: unknown, subject = "The key"): KeyState {
  const state = states.get(value as object);
  if (state) return state;
  throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", `${subject} is not of type CryptoKey.`);
}

export class CryptoKey {
  /** Copies, so that changing them changes nothing that the key may do. */
  readonly #shown: Pick<KeyState, "algorithm" | "usages">;

  constructor(state: KeyState) {
    if (!state || states.get(state) !== state) throw illegalConstructor();
    const { algorithm, usages } = state;
    const { hash, publicExponent } = algorithm;
    const copies = {
      ...(publicExponent && { publicExponent: publicExponent.slice() }),
      ...(hash && { hash: { ...hash } }),
    };
    this.#shown = { algorithm: { ...algorithm, ...copies }, usages: [...usages] };
    states.delete(state);
    states.set(this, state);
    cryptoKeys.set(this, state.key);
  }

  get type(): string {
    return typeOf(stateOf(this).key);
  }

  get extractable(): boolean {
    return stateOf(this).extractable;
  }

  get algorithm(): KeyAlgorithm {
    return this.#shown.algorithm;
  }

  get usages(): Usage[] {
    return this.#shown.usages;
  }

  [Symbol.for("nodejs.util.inspect.custom")](depth: number, options: object, inspect: (...args: unknown[]) => string) {
    const { key, extractable, algorithm, usages } = stateOf(this);
    const type = typeOf(key);
    return `CryptoKey ${inspect({ type, extractable, algorithm, usages }, { ...options, depth: depth && depth - 1 })}`;
  }
}

Object.defineProperty(CryptoKey.prototype, Symbol.toStringTag, { value: "CryptoKey", configurable: true });

export function toCryptoKey(state: KeyState): CryptoKey {
  // The mark by which the constructor knows that the call is ours.
  states.set(state, state);
  return new CryptoKey(state);
}

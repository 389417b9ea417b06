import type { Global } from "./ops.ts";

type Key = string | symbol | number;

const [READ_ONLY, HIDDEN, PERMANENT] = [1, 2, 4];
const isIndex = (key: string | symbol) => typeof key === "string" && String(Number(key) >>> 0) === key;

/**
 * Makes a context's global object show the properties of the snippet's object. The worker calls these
 * methods, and one that returns `this` leaves the matter to the global object itself.
 */
export class Traps {
  global?: Global;
  readonly #object: object;
  #looksAtGlobal = false;

  constructor(object: object) {
    this.#object = object;
  }

  /** What the global object itself has: the language's built-ins, and what scripts have declared. */
  #declared(key: Key): PropertyDescriptor | undefined {
    this.#looksAtGlobal = true;
    try {
      return this.global && Reflect.getOwnPropertyDescriptor(this.global, key);
    } finally {
      this.#looksAtGlobal = false;
    }
  }

  #own(key: Key): PropertyDescriptor | undefined {
    return this.#looksAtGlobal ? undefined : Reflect.getOwnPropertyDescriptor(this.#object, key);
  }

  get(key: Key): unknown {
    if (this.#looksAtGlobal) return this;
    const value = Reflect.get(this.#object, key);
    if (value === undefined && !(key in this.#object)) return this;
    return value === this.#object ? this.global : value;
  }

  set(key: Key, value: unknown, isStrict: boolean): unknown {
    if (!Object.hasOwn(this.#object, key) && this.#declared(key)?.writable === false) return this;
    if (Reflect.set(this.#object, key, value) || !isStrict) return undefined;
    const message = `Cannot assign to read only property '${String(key)}' of object '#<Object>'`;
    throw new (this.#declared("TypeError")?.value ?? TypeError)(message);
  }

  attributes(key: Key): unknown {
    const own = this.#own(key);
    if (!own) return this;
    return (
      (own.writable === false ? READ_ONLY : 0) | (own.enumerable ? 0 : HIDDEN) | (own.configurable ? 0 : PERMANENT)
    );
  }

  describe(key: Key): unknown {
    return this.#own(key) ?? this;
  }

  define(key: Key, descriptor: PropertyDescriptor): unknown {
    const declared = this.#declared(key);
    if (declared?.writable === false && !declared.configurable) return this;
    Object.defineProperty(this.#object, key, descriptor);
    return undefined;
  }

  delete(key: Key): unknown {
    if (this.#declared(key)?.configurable === false) return false;
    return Reflect.deleteProperty(this.#object, key) && this;
  }

  names(): unknown {
    return Reflect.ownKeys(this.#object).filter((key) => !isIndex(key));
  }

  indices(): unknown {
    return Reflect.ownKeys(this.#object).filter(isIndex).map(Number);
  }
}

// KeyObject, and the functions that make one.

import type { AsymmetricKeyDetails } from "node:crypto";
import { invalidArgType } from "../../../internal/errors.ts";
import { validateObject, validateOneOf } from "../../../internal/validate.ts";
import { BINARY_TYPES, bytesOf, joined } from "../arguments.ts";
import { areEqual } from "../digest.ts";
import { invalidKeyType } from "../errors.ts";
import { toNumber } from "../numbers.ts";
import { type Jwk, writeJwk } from "./jwk.ts";
import { type AsymmetricKey, heldKey, type Key, keyTypeOf, type SecretKey, typeOf } from "./material.ts";
import { haveSamePublicHalf } from "./native.ts";
import { readPrivateKey, readPublicKey } from "./read.ts";
import { cryptoKeys, keyObjects } from "./registry.ts";
import { type KeyEncoding, keyWriter } from "./write.ts";

const PERMIT = Symbol("permit");

function keyOf<K extends Key>(holder: KeyObject<K>): K {
  const key = keyObjects.get(holder);
  if (key === undefined) throw invalidArgType("this", "KeyObject", holder);
  return key as K;
}

export class KeyObject<K extends Key = Key> {
  constructor(permit: unknown, key: K) {
    if (permit !== PERMIT) throw invalidArgType("handle", "object", key);
    keyObjects.set(this, key);
  }

  static from(cryptoKey: unknown): KeyObject {
    const key = cryptoKeys.get(cryptoKey as object);
    if (key === undefined) throw invalidArgType("key", "CryptoKey", cryptoKey);
    return toKeyObject(key);
  }

  get type(): string {
    return typeOf(keyOf(this));
  }

  equals(otherKeyObject: object): boolean {
    const other = keyObjects.get(otherKeyObject);
    if (other === undefined) throw invalidArgType("otherKeyObject", "KeyObject", otherKeyObject);
    const own: Key = keyOf(this);
    if (own.kind === "secret") return other.kind === "secret" && areEqual(own.secret, other.secret);
    return other.kind !== "secret" && this.type === typeOf(other) && haveSamePublicHalf(own, other);
  }

  toCryptoKey(algorithm: unknown, extractable: unknown, usages: unknown): object {
    const { adoptKey }: typeof import("../subtle/keys.ts") = require("../subtle/keys.ts");
    return adoptKey(keyOf(this), algorithm, extractable, usages);
  }
}

Object.defineProperty(KeyObject.prototype, Symbol.toStringTag, { value: "KeyObject", configurable: true });

class SecretKeyObject extends KeyObject<SecretKey> {
  get symmetricKeySize(): number {
    return keyOf<SecretKey>(this).secret.length;
  }

  export(options: { format?: unknown } = {}): Buffer | Jwk {
    validateObject(options, "options");
    validateOneOf(options.format, "options.format", [undefined, "buffer", "jwk"]);
    const key = keyOf<SecretKey>(this);
    return options.format === "jwk" ? writeJwk(key) : joined(key.secret);
  }
}

class AsymmetricKeyObject extends KeyObject<AsymmetricKey> {
  get asymmetricKeyType(): string {
    return keyTypeOf(keyOf(this));
  }

  get asymmetricKeyDetails(): AsymmetricKeyDetails {
    const key = keyOf<AsymmetricKey>(this);
    if (key.kind !== "rsa") return key.kind === "ec" ? { namedCurve: key.curve.name } : {};
    const { digest, maskDigest, saltLength } = key.pss?.fixed ?? {};
    const pss = digest && { hashAlgorithm: digest.name, mgf1HashAlgorithm: maskDigest?.name, saltLength };
    return { modulusLength: key.bits, publicExponent: toNumber(key.e), ...pss };
  }

  export(options: KeyEncoding): Buffer | string | Jwk {
    validateObject(options, "options");
    const key = keyOf<AsymmetricKey>(this);
    return keyWriter(options, keyTypeOf(key), key.secret !== undefined, "options")(key);
  }
}

class PublicKeyObject extends AsymmetricKeyObject {}
class PrivateKeyObject extends AsymmetricKeyObject {}

export function toKeyObject(key: Key): KeyObject {
  if (key.kind === "secret") return new SecretKeyObject(PERMIT, key);
  return new (key.secret ? PrivateKeyObject : PublicKeyObject)(PERMIT, key);
}

export function createSecretKey(secret: unknown, encoding?: unknown): KeyObject {
  return toKeyObject({ kind: "secret", secret: joined(bytesOf(secret, "key", encoding)) });
}

export function createPublicKey(input: unknown): KeyObject {
  const held = heldKey(input);
  if (held && typeOf(held) !== "private") throw invalidKeyType(typeOf(held), "private");
  return toKeyObject(readPublicKey(input));
}

export function createPrivateKey(input: unknown): KeyObject {
  if (heldKey(input)) throw invalidArgType("key", BINARY_TYPES, input);
  return toKeyObject(readPrivateKey(input));
}

/** For deep equality, of two KeyObjects or two CryptoKeys. */
export function holdSameKey(first: object, second: object): boolean {
  const [left, right] = [heldKey(first), heldKey(second)];
  return left !== undefined && right !== undefined && toKeyObject(left).equals(toKeyObject(right));
}

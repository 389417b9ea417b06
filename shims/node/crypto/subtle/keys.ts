// Makes, imports and exports CryptoKeys.

import { nodeError, notSupported } from "../../../internal/errors.ts";
import { joined, NO_BYTES } from "../arguments.ts";
import { curve25519PublicKey, ecPublicKey } from "../curves.ts";
import { USE_A_COMMAND } from "../errors.ts";
import { type Jwk, memberBytes, readJwk, writeJwk } from "../keys/jwk.ts";
import { type Key, keyTypeOf, publicPart, typeOf } from "../keys/material.ts";
import { tryMakeKey } from "../keys/native.ts";
import { writeStructure } from "../keys/structures.ts";
import { randomFillSync } from "../random.ts";
import { type CryptoKey, type KeyState, toCryptoKey, USAGES, type Usage } from "./crypto-key.ts";
import { type Definition, firstBits } from "./definition.ts";
import { curveOf, PAIR_ALGORITHMS } from "./pair-algorithms.ts";
import {
  accessError,
  dataError,
  Parameters,
  sourceBytes,
  supportError,
  syntaxError,
  unrecognized,
} from "./parameters.ts";
import { SECRET_ALGORITHMS } from "./secret-algorithms.ts";

const FORMATS = ["raw", "raw-secret", "raw-public", "raw-private", "raw-seed", "spki", "pkcs8", "jwk"] as const;
type Format = (typeof FORMATS)[number];

const DEFINITIONS: Definition[] = [...SECRET_ALGORITHMS, ...PAIR_ALGORITHMS];
/** Algorithms that Node has and we lack. */
const ABSENT = /^(AES-OCB|ARGON2(D|I|ID)|ED448|X448|KMAC\d+|ML-(DSA|KEM)-\d+)$/;

export function definitionOf({ name }: Parameters): Definition {
  const definition = DEFINITIONS.find((definition) => definition.name.toUpperCase() === name);
  if (definition) return definition;
  throw ABSENT.test(name) ? notSupported(`The algorithm ${name}`, USE_A_COMMAND) : unrecognized();
}

function enumValue<T>(value: unknown, allowed: readonly T[], type: string): T {
  const found = allowed.find((one) => one === String(value));
  if (found !== undefined) return found;
  throw nodeError(TypeError, "ERR_INVALID_ARG_VALUE", `'${value}' is not a valid enum value of type ${type}.`);
}

export const formatOf = (value: unknown) => enumValue(value, FORMATS, "KeyFormat");

export function usagesOf(value: unknown): Usage[] {
  if (typeof value !== "object" || value === null || !(Symbol.iterator in value)) {
    throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", "The key usages cannot be converted to sequence.");
  }
  const given = Array.from(value as Iterable<unknown>, (usage) => enumValue(usage, USAGES, "KeyUsage"));
  return USAGES.filter((usage) => given.includes(usage));
}

function requireUsages(usages: Usage[], allowed: Usage[], { name }: Definition): void {
  if (!usages.every((usage) => allowed.includes(usage))) throw syntaxError(`Unsupported key usage for ${name} key`);
}

function stateFor(key: Key, parameters: Parameters, extractable: unknown, usages: Usage[], doing: string): KeyState {
  const definition = definitionOf(parameters);
  const { name, kind, publicUsages = [] } = definition;
  const type = typeOf(key);
  requireUsages(usages, type === "public" ? publicUsages : definition.usages, definition);
  if (keyTypeOf(key) !== kind) throw dataError("Invalid key type");
  if (kind === "secret" && !definition.secretLength && extractable)
    throw syntaxError(`${name} keys are not extractable`);
  const algorithm = { name, ...definition.describe(key, parameters) };
  if (type !== "public" && usages.length === 0) {
    throw syntaxError(
      `Usages cannot be empty when ${doing === "importing" ? `importing a ${type}` : "creating a"} key.`,
    );
  }
  return { key, algorithm, extractable: Boolean(extractable), usages };
}

export function adoptKey(key: Key, algorithm: unknown, extractable: unknown, usages: unknown): CryptoKey {
  return toCryptoKey(stateFor(key, new Parameters(algorithm), extractable, usagesOf(usages), "importing"));
}

export function generate(parameters: Parameters, extractable: unknown, usages: Usage[]) {
  const definition = definitionOf(parameters);
  const { publicUsages = [] } = definition;
  const make = (key: Key, isExtractable: unknown, allowed: Usage[]) => {
    const own = usages.filter((usage) => allowed.includes(usage));
    return toCryptoKey(stateFor(key, parameters, isExtractable, own, "creating"));
  };
  requireUsages(usages, [...definition.usages, ...publicUsages], definition);

  const pair = definition.generatePair?.(parameters);
  if (pair && pair.kind !== "secret") {
    return {
      publicKey: make(publicPart(pair), true, publicUsages),
      privateKey: make(pair, extractable, definition.usages),
    };
  }
  if (!definition.secretLength) throw unrecognized();
  const bits = definition.secretLength(parameters);
  const secret = firstBits(randomFillSync(new Uint8Array(Math.ceil(bits / 8))), bits);
  return make({ kind: "secret", secret }, extractable, usages);
}

function fromBytes(format: Format, bytes: Uint8Array, parameters: Parameters): Key | undefined {
  const { name, kind } = definitionOf(parameters);
  if (kind === "secret") {
    if (format === "raw" || format === "raw-secret") return { kind, secret: joined(bytes) };
  } else if (format === "spki" || format === "pkcs8") {
    return tryMakeKey(format === "spki" ? { spki: bytes } : { privateDer: [bytes, NO_BYTES] });
  } else if (kind !== "rsa" && (format === "raw" || format === "raw-public")) {
    return kind === "ec" ? ecPublicKey(curveOf(parameters), bytes) : curve25519PublicKey(kind, bytes);
  }
  throw supportError(`Unable to import ${name} using ${format} format`);
}

function fromJwk(jwk: Jwk, { kind }: Definition): Key {
  if ((jwk.kty === "oct") !== (kind === "secret")) throw dataError('Invalid JWK "kty" Parameter');
  try {
    return kind === "secret" ? { kind, secret: memberBytes(jwk, "k") } : readJwk(jwk);
  } catch (error) {
    throw error instanceof TypeError ? dataError("Invalid keyData") : error;
  }
}

/** A JWK may restrict what its key is used for. */
function checkJwk(jwk: Jwk, { algorithm, extractable, usages }: KeyState, definition: Definition): void {
  const { use, key_ops: operations, ext, alg } = jwk;
  if (usages.length > 0 && use !== undefined && use !== (definition.sign ? "sig" : "enc")) {
    throw dataError('Invalid JWK "use" Parameter');
  }
  if (Array.isArray(operations)) {
    if (new Set(operations).size !== operations.length) throw dataError("Duplicate key operation");
    if (!usages.every((usage) => operations.includes(usage))) throw dataError("Key operations and usage mismatch");
  }
  if (ext === false && extractable) throw dataError('JWK "ext" Parameter and extractable mismatch');
  const ecdsaName = `ES${algorithm.namedCurve?.slice(2).replace("521", "512")}`;
  const allowed = algorithm.name === "ECDSA" ? [ecdsaName] : (definition.jwkAlgorithms?.(algorithm) ?? []);
  if (alg !== undefined && allowed.length > 0 && !allowed.includes(String(alg))) {
    throw dataError('JWK "alg" does not match the requested algorithm');
  }
}

export function importFrom(
  format: Format,
  data: unknown,
  parameters: Parameters,
  extractable: unknown,
  usages: Usage[],
) {
  const definition = definitionOf(parameters);
  const jwk = format === "jwk" ? (Object(data) as Jwk) : undefined;
  const key = jwk
    ? fromJwk(jwk, definition)
    : fromBytes(format, sourceBytes(data, "Failed to execute 'importKey' on 'SubtleCrypto': 2nd argument"), parameters);
  if (key === undefined) throw dataError("Invalid keyData");
  const state = stateFor(key, parameters, extractable, usages, "importing");
  if (jwk) checkJwk(jwk, state, definition);
  return toCryptoKey(state);
}

export function exportAs(format: Format, { key, algorithm, extractable, usages }: KeyState): Uint8Array | Jwk {
  if (!extractable) throw accessError("key is not extractable");
  if (format === "jwk") {
    const [alg] = definitionOf(new Parameters(algorithm)).jwkAlgorithms?.(algorithm) ?? [];
    return { key_ops: [...usages], ext: true, ...(alg && { alg }), ...writeJwk(key) };
  }
  if (key.kind === "secret") {
    if (format === "raw" || format === "raw-secret") return key.secret;
  } else if (format === (key.secret ? "pkcs8" : "spki")) {
    // A point that came compressed goes out whole.
    const whole = key.kind === "ec" && !key.secret ? ecPublicKey(key.curve, key.point) : undefined;
    return writeStructure(format, whole ?? key);
  } else if (key.kind !== "rsa" && !key.secret && (format === "raw" || format === "raw-public")) {
    return key.point;
  }
  throw supportError(`Unable to export ${algorithm.name} ${typeOf(key)} key using ${format} format`);
}

export function publicKeyOf({ key, algorithm }: KeyState, usages: Usage[]): CryptoKey {
  if (key.kind === "secret") throw supportError("key must be a private key");
  if (!key.secret) throw accessError("key must be a private key");
  return toCryptoKey(stateFor(publicPart(key), new Parameters(algorithm), true, usages, "importing"));
}

// SubtleCrypto

import { absentFunctions } from "../../../internal/absent-module.ts";
import { DOMException } from "../../../web/standard.ts";
import { decode } from "../../buffer/encodings.ts";
import { bytesOf, joined } from "../arguments.ts";
import { digestOf } from "../digest.ts";
import { illegalConstructor, USE_A_COMMAND } from "../errors.ts";
import { stateOf, type Usage } from "./crypto-key.ts";
import { definitionOf, exportAs, formatOf, generate, importFrom, publicKeyOf, usagesOf } from "./keys.ts";
import {
  accessError,
  dataError,
  operationError,
  Parameters,
  sourceBytes,
  unrecognized,
  webDigest,
} from "./parameters.ts";
import { supports } from "./supports.ts";

const ORDINALS = ["1st", "2nd", "3rd", "4th"];
const KEY_WRAP_STEP = 8;

const argument = (method: string, position: number) =>
  `Failed to execute '${method}' on 'SubtleCrypto': ${ORDINALS[position - 1]} argument`;

/** Web Crypto reports whatever goes wrong inside an algorithm as one error. */
function operate<T>(operation: () => T | undefined): T {
  let result: T | undefined;
  try {
    result = operation();
  } catch (error) {
    const isOwn = error instanceof DOMException || error instanceof TypeError;
    if (isOwn || (error as NodeJS.ErrnoException).code === "ERR_NOT_SUPPORTED") throw error;
    throw Object.defineProperty(operationError(), "cause", { value: error, writable: true, configurable: true });
  }
  if (result === undefined) throw unrecognized();
  return result;
}

/** Checks that the key is of the algorithm and may be put to this use. */
function prepare(usage: Usage, algorithm: unknown, key: unknown, position = 2) {
  const state = stateOf(key, argument(usage, position));
  const parameters = new Parameters(algorithm);
  const definition = definitionOf(parameters);
  if (![...definition.usages, ...(definition.publicUsages ?? [])].includes(usage)) throw unrecognized();
  if (state.algorithm.name !== definition.name) throw accessError("Key algorithm mismatch");
  if (!state.usages.includes(usage)) {
    throw accessError(
      usage.startsWith("derive") ? `baseKey does not have ${usage} usage` : `Unable to use this key to ${usage}`,
    );
  }
  return { definition, state, parameters };
}

function transform(operation: "encrypt" | "decrypt" | "sign", algorithm: unknown, key: unknown, data: unknown) {
  const bytes = sourceBytes(data, argument(operation, 3));
  const { definition, state, parameters } = prepare(operation, algorithm, key);
  return joined(operate(() => definition[operation]?.(state, parameters, bytes))).buffer;
}

function parseJwk(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(decode(bytes, "utf8"));
  } catch {
    throw dataError("Invalid wrapped JWK key");
  }
}

export class SubtleCrypto {
  constructor() {
    throw illegalConstructor();
  }

  static supports(operation: unknown, algorithm: unknown, more?: unknown): boolean {
    return supports(String(operation), algorithm, more);
  }

  async digest(algorithm: unknown, data: unknown): Promise<ArrayBuffer> {
    const bytes = sourceBytes(data, argument("digest", 2));
    return digestOf(webDigest(new Parameters(algorithm)), bytes).buffer;
  }

  async encrypt(algorithm: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return transform("encrypt", algorithm, key, data);
  }

  async decrypt(algorithm: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return transform("decrypt", algorithm, key, data);
  }

  async sign(algorithm: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return transform("sign", algorithm, key, data);
  }

  async verify(algorithm: unknown, key: unknown, signature: unknown, data: unknown): Promise<boolean> {
    const signatureBytes = sourceBytes(signature, argument("verify", 3));
    const bytes = sourceBytes(data, argument("verify", 4));
    const { definition, state, parameters } = prepare("verify", algorithm, key);
    return operate(() => definition.verify?.(state, parameters, bytes, signatureBytes));
  }

  async generateKey(algorithm: unknown, extractable: unknown, usages: unknown): Promise<object> {
    return operate(() => generate(new Parameters(algorithm), extractable, usagesOf(usages)));
  }

  async importKey(format: unknown, data: unknown, algorithm: unknown, extractable: unknown, usages: unknown) {
    return importFrom(formatOf(format), data, new Parameters(algorithm), extractable, usagesOf(usages));
  }

  async exportKey(format: unknown, key: unknown): Promise<object> {
    const exported = exportAs(formatOf(format), stateOf(key, argument("exportKey", 2)));
    return exported instanceof Uint8Array ? joined(exported).buffer : exported;
  }

  async getPublicKey(key: unknown, usages: unknown): Promise<object> {
    return publicKeyOf(stateOf(key, argument("getPublicKey", 1)), usagesOf(usages));
  }

  async deriveBits(algorithm: unknown, baseKey: unknown, length: unknown = null): Promise<ArrayBuffer> {
    const { definition, state, parameters } = prepare("deriveBits", algorithm, baseKey);
    const bits = length === null ? null : new Parameters({ name: definition.name, length }).integer("length");
    return joined(operate(() => definition.deriveBits?.(state, parameters, bits))).buffer;
  }

  async deriveKey(algorithm: unknown, baseKey: unknown, keyAlgorithm: unknown, extractable: unknown, usages: unknown) {
    const { definition, state, parameters } = prepare("deriveKey", algorithm, baseKey);
    const keyParameters = new Parameters(keyAlgorithm);
    const keyDefinition = definitionOf(keyParameters);
    if (keyDefinition.kind !== "secret") throw unrecognized();
    const bits = keyDefinition.secretLength?.(keyParameters) ?? null;
    const secret = operate(() => definition.deriveBits?.(state, parameters, bits));
    return importFrom("raw-secret", secret, keyParameters, extractable, usagesOf(usages));
  }

  async wrapKey(format: unknown, key: unknown, wrappingKey: unknown, algorithm: unknown): Promise<ArrayBuffer> {
    const { definition, state, parameters } = prepare("wrapKey", algorithm, wrappingKey, 3);
    const exported = exportAs(formatOf(format), stateOf(key, argument("wrapKey", 2)));
    let bytes = exported instanceof Uint8Array ? exported : bytesOf(JSON.stringify(exported), "key");
    if (format === "jwk" && definition.name === "AES-KW") {
      // AES-KW takes only whole steps, and JSON may end in spaces.
      bytes = joined(bytes, bytesOf(" ".repeat(-bytes.length & (KEY_WRAP_STEP - 1)), "padding"));
    }
    return joined(operate(() => definition.encrypt?.(state, parameters, bytes))).buffer;
  }

  async unwrapKey(
    givenFormat: unknown,
    wrapped: unknown,
    unwrappingKey: unknown,
    algorithm: unknown,
    keyAlgorithm: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<object> {
    const format = formatOf(givenFormat);
    const bytes = sourceBytes(wrapped, argument("unwrapKey", 2));
    const { definition, state, parameters } = prepare("unwrapKey", algorithm, unwrappingKey, 3);
    const plain = operate(() => definition.decrypt?.(state, parameters, bytes));
    const data = format === "jwk" ? parseJwk(plain) : plain;
    return importFrom(format, data, new Parameters(keyAlgorithm), extractable, usagesOf(usages));
  }
}

const ENCAPSULATION_METHODS = "encapsulateBits encapsulateKey decapsulateBits decapsulateKey";
for (const [name, absent] of Object.entries(absentFunctions("crypto.subtle", ENCAPSULATION_METHODS, USE_A_COMMAND))) {
  Object.assign(SubtleCrypto.prototype, { [name]: async () => absent() });
}
Object.defineProperty(SubtleCrypto.prototype, Symbol.toStringTag, { value: "SubtleCrypto", configurable: true });

export const subtle: SubtleCrypto = Object.create(SubtleCrypto.prototype);

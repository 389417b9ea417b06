// SubtleCrypto.supports. It judges the names of algorithms, hashes and curves, and no other parameter.

import { definitionOf } from "./keys.ts";
import { curveOf } from "./pair-algorithms.ts";
import { Parameters, webDigest } from "./parameters.ts";

function judge(operation: string, parameters: Parameters, more: unknown): boolean {
  if (operation === "digest") return Boolean(webDigest(parameters));
  const { kind, usages, publicUsages = [], secretLength, generatePair } = definitionOf(parameters);
  if (parameters.has("hash")) parameters.hash();
  if (kind === "ec" && parameters.has("namedCurve")) curveOf(parameters);
  if (operation === "importKey") return true;
  if (operation === "getPublicKey") return kind !== "secret";
  if (operation === "generateKey" || operation === "exportKey") return Boolean(secretLength ?? generatePair);
  if (![...usages, ...publicUsages].some((usage) => usage === operation)) return false;
  // `more` is the algorithm of the key that is derived, wrapped or unwrapped.
  if (more === undefined || !operation.endsWith("Key")) return true;
  return supports(operation === "wrapKey" ? "exportKey" : "importKey", more);
}

export function supports(operation: string, algorithm: unknown, more?: unknown): boolean {
  try {
    return judge(operation, new Parameters(algorithm), more);
  } catch {
    return false;
  }
}

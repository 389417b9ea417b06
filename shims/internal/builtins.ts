import loaders from "shims:loaders";
import names from "./builtin-names.json";

/** As Node lists them: with the `node:` prefix only where it is required. */
export const builtinNames: readonly string[] = [...names.plain, ...names.prefixed.map((name) => `node:${name}`)];

const specifiers = new Set([...builtinNames, ...names.plain.map((name) => `node:${name}`)]);
const loaded = new Map<string, unknown>();

export function isBuiltin(specifier: string): boolean {
  return specifiers.has(specifier);
}

export function loadBuiltin(specifier: string): unknown {
  const name = specifier.startsWith("node:") ? specifier.slice("node:".length) : specifier;
  if (!loaded.has(name)) loaded.set(name, loaders[name]());
  return loaded.get(name);
}

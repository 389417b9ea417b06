import loaders from "shims:loaders";
import names from "./builtin-names.json";

/** As Node lists them: with the `node:` prefix only where it is required. */
export const builtinNames: readonly string[] = [...names.plain, ...names.prefixed.map((name) => `node:${name}`)];

const specifiers = new Set([...builtinNames, ...names.plain.map((name) => `node:${name}`)]);
const loaded = new Map<string, unknown>();
const packages = new Map<string, () => unknown>();

export function isBuiltin(specifier: string): boolean {
  return specifiers.has(specifier);
}

export function loadBuiltin(specifier: string): unknown {
  const name = specifier.startsWith("node:") ? specifier.slice("node:".length) : specifier;
  if (!loaded.has(name)) loaded.set(name, loaders[name]());
  return loaded.get(name);
}

export function providePackage(specifier: string, load: () => unknown): void {
  packages.set(specifier, load);
}

/** Makes way for a configured package of that name. */
export function withdrawPackage(name: string): void {
  for (const specifier of packages.keys()) if (specifier.split("/")[0] === name) packages.delete(specifier);
}

/** The exports of a package that comes with the binary, if the specifier names one. */
export function bundledPackage(specifier: string): unknown {
  return packages.get(specifier)?.();
}

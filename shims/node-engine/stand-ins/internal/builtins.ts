export { isBuiltin } from "node:module";

export const loadBuiltin = (name: string): unknown => require(name);

const packages = new Map<string, () => unknown>();

export function providePackage(specifier: string, load: () => unknown): void {
  packages.set(specifier, load);
}

export function withdrawPackage(name: string): void {
  for (const specifier of packages.keys()) if (specifier.split("/")[0] === name) packages.delete(specifier);
}

export function bundledPackage(specifier: string): unknown {
  return packages.get(specifier)?.();
}

export const bundledPackageNames = (): string[] => [...packages.keys()];

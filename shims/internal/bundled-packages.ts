// The npm packages that come with the binary.

const packages = new Map<string, () => unknown>();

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

export const bundledPackageNames = (): string[] => [...packages.keys()];

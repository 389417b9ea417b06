// The packages that the config lists: where their names lead.

export interface PackageGlobal {
  global: string;
  name: string;
  /** Holds the `node_modules` that it is in. */
  directory: string;
  /** If it is not installed, the message to throw. */
  failure?: string | null;
}

let packages: PackageGlobal[] = [];
let snippetFile: string | undefined;

export function configurePackages(configured: PackageGlobal[], snippet: string): void {
  packages = configured;
  snippetFile = snippet;
}

/** The configured package that a specifier names, or names a part of. */
export function configuredPackage(specifier: string): PackageGlobal | undefined {
  return packages.find(({ name }) => specifier === name || specifier.startsWith(`${name}/`));
}

/** To the snippet a name means the same as its global. A file has its own `node_modules` to look in first. */
export const prefersConfigured = (importer: string) => importer === snippetFile;

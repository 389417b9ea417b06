// Keeps two large parts of zx out of the snapshot, which each worker has to restore. zx's version is pinned.
const FETCH_POLYFILL = "// node_modules/node-fetch-native/";

function replacePart(code, start, end, replace) {
  const from = code.indexOf(start);
  const to = code.indexOf(end, from);
  if (from < 0 || to < 0) throw new Error(`zx has changed: it has no part from "${start}" to "${end}"`);
  return code.slice(0, from) + replace(code.slice(from, to)) + code.slice(to);
}

/** zx reaches YAML through a proxy, which reads from this one. */
const evaluatedOnFirstUse = (yaml) => `
var browser_exports = ((load, loaded) => new Proxy({}, {
  get: (_, key) => (loaded ??= load())[key],
  has: (_, key) => key in (loaded ??= load()),
  ownKeys: () => Object.keys(loaded ??= load()),
  getOwnPropertyDescriptor: (_, key) =>
    key in (loaded ??= load()) ? { value: loaded[key], enumerable: true, configurable: true } : undefined,
}))(() => { ${yaml}; return browser_exports; });
`;

export const trimZx = {
  name: "trim-zx",
  transform(code, id) {
    if (!id.endsWith("/zx/build/vendor-extra.cjs")) return null;
    // zx would prefer our `fetch` and `AbortController` anyway.
    const chosen = () => "var r = globalThis.fetch, T = globalThis.AbortController;\n";
    return [
      [FETCH_POLYFILL, "// node_modules/minimist/", () => ""],
      [FETCH_POLYFILL, "// node_modules/depseek/", chosen],
      ["// node_modules/yaml/", "// src/vendor-extra.ts", evaluatedOnFirstUse],
    ].reduce((text, part) => replacePart(text, ...part), code);
  },
};

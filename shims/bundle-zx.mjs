// Keeps what is large and rare in zx out of the snapshot, which each worker has to restore, and out of the start
// of the Node.js engine. zx's version is pinned.

/** Gives the code with `replace` applied to what lies between the comments that head two of its sources. */
function replacePart(code, start, end, replace) {
  const from = code.indexOf(`// ${start}`);
  const to = code.indexOf(`// ${end}`, from);
  if (from < 0 || to < 0) throw new Error(`zx has changed: it has no part from ${start} to ${end}`);
  return code.slice(0, from) + replace(code.slice(from, to)) + code.slice(to);
}

const onFirstUse = (code, result) => `((loaded) => () => (loaded ??= (() => { ${code}; return ${result}; })()))()`;

/** zx reaches YAML through a proxy of its own, which reads from this one. */
const lazyYaml = (code) => `
var browser_exports = ((yaml) => new Proxy({}, {
  get: (_, key) => yaml()[key],
  has: (_, key) => key in yaml(),
  ownKeys: () => Object.keys(yaml()),
  getOwnPropertyDescriptor: (_, key) =>
    key in yaml() ? { value: yaml()[key], enumerable: true, configurable: true } : undefined,
}))(${onFirstUse(code, "browser_exports")});
`;

const GLOBBY_EXPORTS = `convertPathToPattern globby globbySync globbyStream generateGlobTasksSync generateGlobTasks
  isGitIgnoredSync isGitIgnored isDynamicPattern`.split(/\s+/);

const lazyGlobby = (code) => `
var loadGlobby = ${onFirstUse(code, `{ ${GLOBBY_EXPORTS} }`)};
${GLOBBY_EXPORTS.map((name) => `var ${name} = (...args) => loadGlobby().${name}(...args);`).join("\n")}
`;

function trimVendored(code) {
  let beneathGlobby;
  return [
    // A polyfill, to which zx would prefer our `fetch` and `AbortController` anyway.
    ["node_modules/node-fetch-native/", "node_modules/minimist/", () => ""],
    [
      "node_modules/node-fetch-native/",
      "node_modules/depseek/",
      () => "var r = (...args) => fetch(...args), T = AbortController;\n",
    ],
    [
      "node_modules/fast-glob/",
      "node_modules/universalify/",
      (part) => {
        beneathGlobby = part;
        return "";
      },
    ],
    ["node_modules/globby/", "node_modules/yaml/", (part) => lazyGlobby(beneathGlobby + part)],
    ["node_modules/yaml/", "src/vendor-extra.ts", lazyYaml],
  ].reduce((text, part) => replacePart(text, ...part), code);
}

/** Each of these imports would make a getter for every member of the module. */
const LARGE_IMPORT = /__toESM\((require\("(?:fs|process)"\)), 1\)/g;

export const trimZx = {
  name: "trim-zx",
  transform(code, id) {
    if (!id.includes("/zx/build/")) return null;
    const trimmed = id.endsWith("/vendor-extra.cjs") ? trimVendored(code) : code;
    return trimmed.replace(LARGE_IMPORT, "{ __proto__: $1, default: $1 }");
  },
};

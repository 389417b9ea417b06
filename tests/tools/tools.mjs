// How each tool is set up, adds a package, and uses one. A script gets the package's name as $1, and `use` prints that name.
import { SECRET } from "../credentials/world.mjs";
import { PACKAGES } from "./registry.mjs";

const script = (name, path) => ({ [name]: `exec node ${import.meta.dirname}/node_modules/${path} "$@"` });
const npmrc = ({ urlWithLogin }) => ({ ".npmrc": `registry=${urlWithLogin}/npm/\n` });
const npmrcWithToken = ({ url }) => ({ ".npmrc": `registry=${url}/npm/\n${url.slice(5)}/npm/:_authToken=${SECRET}\n` });
const NODE = { settings: npmrc, start: "echo '{}' >package.json", use: `node -p "require('$1')"` };

const pnpm = (version, program) => ({
  ...NODE,
  programs: script("pnpm", `pnpm${version}/bin/${program}`),
  add: "pnpm add $1",
  addOffline: "pnpm add --offline $1",
});

/** Pins the version of pnpm that `publish.py` has made to say the package's name. */
const PIN = `case $1 in ${PACKAGES.map((name, number) => `${name}) v=9.0.${number};;`).join(" ")} esac
  mkdir -p $1; cd $1; echo '{"packageManager": "pnpm@'$v'"}' >package.json`;

const yarn4 = (linker) => ({
  programs: script("yarn", "yarn4/bin/yarn.js"),
  settings: ({ urlWithLogin }) => ({
    ".yarnrc.yml": `npmRegistryServer: ${urlWithLogin}/npm\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n`,
  }),
  start: `echo '{}' >package.json; touch yarn.lock; echo 'nodeLinker: ${linker}' >.yarnrc.yml`,
  // Yarn takes a package from its cache only if a lock file has its checksum.
  add: "yarn add $1; case $PWD in */other) cp yarn.lock ../project/other.lock;; esac",
  addOffline: `{ echo; sed -n "/^.$1@/,/linkType/p" other.lock; } >>yarn.lock; yarn add $1`,
  use: `yarn node -p "require('$1')"`,
  needsIndex: true,
});

const uvToml = ({ urlWithLogin }) => ({
  ".config/uv/uv.toml": `[[index]]\nurl = "${urlWithLogin}/pypi"\ndefault = true\n`,
});
const PYPROJECT = `printf '[project]\\nname = "app"\\nversion = "1"\\nrequires-python = ">=3.9"\\n' >pyproject.toml`;

export const TOOLS = {
  npm: { ...NODE, settings: npmrcWithToken, add: "npm install $1", addOffline: "npm install --offline $1" },
  npx: {
    ...NODE,
    settings: npmrcWithToken,
    add: "npx -y $1",
    addOffline: "npx -y --offline $1",
    use: "npx -y --prefer-offline $1",
  },
  "pnpm 10": pnpm(10, "pnpm.cjs"),
  "pnpm 11": { ...pnpm(11, "pnpm.mjs"), settings: npmrcWithToken },
  // Later releases switch only to a version that npm has signed.
  "pnpm 10.20, pinned": {
    ...NODE,
    programs: script("pnpm", "pnpm10.20/bin/pnpm.cjs"),
    add: `${PIN}; pnpm -v`,
    use: "cd $1; pnpm -v",
  },
  "Yarn 1": {
    ...NODE,
    programs: script("yarn", "yarn1/bin/yarn.js"),
    // Root's cache would otherwise lie outside home.
    settings: ({ urlWithLogin }, home) => ({
      ".yarnrc": `registry "${urlWithLogin}/npm/"\ndisable-self-update-check true\ncache-folder "${home}/.cache/yarn"\n`,
    }),
    add: "yarn add $1",
    needsIndex: true,
  },
  "Yarn 4": yarn4("node-modules"),
  "Yarn 4, Plug'n'Play": yarn4("pnp"),
  Bun: {
    ...NODE,
    settings: ({ urlWithLogin }) => ({ ".bunfig.toml": `[install]\nregistry = "${urlWithLogin}/npm/"\n` }),
    add: "bun add $1",
    use: `bun -p "require('$1')"`,
    needsIndex: true,
    isColdWithoutNamespaces: true,
  },
  corepack: {
    programs: script("corepack", "corepack/dist/corepack.js"),
    env: ({ url }) => ({
      COREPACK_NPM_REGISTRY: `${url}/npm`,
      COREPACK_INTEGRITY_KEYS: "0",
      COREPACK_DEFAULT_TO_LATEST: "0",
    }),
    add: `${PIN}; corepack install`,
    use: "cd $1; corepack pnpm",
  },
  Deno: {
    settings: ({ url }) => ({ ".npmrc": `registry=${url}/npm/\n` }),
    env: () => ({ DENO_NO_UPDATE_CHECK: "1" }),
    start: "echo '{}' >deno.json",
    add: "deno add npm:$1",
    addOffline: `deno eval --cached-only "import 'npm:$1@1.0.0'"`,
    use: `deno eval "import name from 'npm:$1@1.0.0'; console.log(name)"`,
  },
  pip: {
    settings: ({ urlWithLogin }) => ({
      ".config/pip/pip.conf": `[global]\nindex-url = ${urlWithLogin}/pypi\ntrusted-host = 127.0.0.1\n`,
    }),
    start: "python3 -m venv .venv",
    add: ".venv/bin/pip install $1",
    use: ".venv/bin/$1",
    needsIndex: true,
  },
  uv: { settings: uvToml, start: PYPROJECT, add: "uv add $1", addOffline: "uv add --offline $1", use: ".venv/bin/$1" },
  uvx: {
    settings: uvToml,
    add: `if [ $1 = alpha -a -z "\${JAILED:-}" ]; then uv tool install $1; else uvx $1; fi`,
    addOffline: "uvx --offline $1",
    use: "uvx -q $1",
  },
  Poetry: {
    settings: () => ({
      ".config/pypoetry/config.toml": "[virtualenvs]\nin-project = true\n[keyring]\nenabled = false\n",
    }),
    start: `${PYPROJECT}; poetry source add own $REGISTRY/pypi`,
    add: "poetry add $1",
    use: "poetry run $1",
    needsIndex: true,
  },
  conda: {
    settings: ({ url }) => ({
      ".condarc": `channels:\n  - ${url}/conda\ndefault_channels: []\npkgs_dirs:\n  - ~/.conda/pkgs\nnumber_channel_notices: 0\nnotify_outdated_conda: false\n`,
    }),
    add: "conda $(test -d env && echo install || echo create) -qy -p ./env $1",
    use: "sh env/bin/$1",
    // It tries whether it can write in its own installation.
    hasNotesWithoutNamespaces: true,
    needsIndex: true,
    isColdWithoutNamespaces: true,
  },
  cargo: {
    settings: ({ url }) => ({
      ".cargo/config.toml": `[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+${url}/cargo/"\n`,
    }),
    start: "cargo init -q --name app",
    add: `echo "$1 = '1'" >>Cargo.toml; cargo fetch`,
    addOffline: `echo "$1 = '1'" >>Cargo.toml; cargo fetch --offline`,
    use: `echo 'fn main() { println!("{}", '$1'::NAME) }' >src/main.rs; cargo run -q`,
  },
  Go: {
    settings: ({ url }) => ({ ".config/go/env": `GOPROXY=${url}/go\nGOSUMDB=off\nGOTOOLCHAIN=local\n` }),
    start: "go mod init app",
    add: "go get example.test/$1@v1.0.0",
    addOffline: "GOPROXY=off go get example.test/$1@v1.0.0",
    use: `printf 'package main\\nimport ("fmt"; "example.test/%s")\\nfunc main() { fmt.Println(%s.Name) }' $1 $1 >main.go; go run .`,
  },
  // Maven's plugins are not in this registry. It fetches a list of versions, which a project imports, without them.
  Maven: {
    settings: ({ url }) => ({
      ".m2/settings.xml": `<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>${url}/maven</url></mirror></mirrors></settings>`,
    }),
    add: mavenImport(""),
    addOffline: mavenImport("--offline"),
    use: "mvn -B -q -f $1.xml validate >/dev/null 2>&1 && echo $1",
  },
  Gradle: {
    settings: ({ url, urlWithLogin }) => ({
      ".gradle/gradle.properties": `own=${url}/maven\nother=${urlWithLogin}\norg.gradle.daemon=false\norg.gradle.welcome=never\n`,
    }),
    start: `touch settings.gradle; cat >build.gradle <<'END'
      repositories { maven { url = findProperty('own'); allowInsecureProtocol = true } }
      def jars = configurations.detachedConfiguration(dependencies.create("test:\${findProperty('jar')}:1"))
      tasks.register('show') { doLast { println new java.util.zip.ZipFile(jars.singleFile).entries().nextElement().name } }\nEND`,
    add: "gradle -q -Pjar=$1 show",
    addOffline: "gradle -q --offline -Pjar=$1 show",
    use: "gradle -q -Pjar=$1 show",
  },
  Bundler: {
    settings: ({ url, urlWithLogin }) => ({
      ".bundle/config": `---\nBUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: "${url}/gems"\nBUNDLE_127__0__0__1: "${urlWithLogin.match(/\/\/(.*)@/)[1]}"\n`,
      ".local/share/gem/ruby/own/.keep": "",
    }),
    env: (_, home) => ({ GEM_HOME: `${home}/.local/share/gem/ruby/own` }),
    start: "echo 'source \"https://rubygems.org\"' >Gemfile",
    add: `echo "gem '$1'" >>Gemfile; bundle install`,
    addOffline: `echo "gem '$1'" >>Gemfile; bundle install --local`,
    // What a run has installed outside the project is private to it.
    use: `test -n "\${JAILED:-}" || bundle install --quiet; bundle exec ruby -r$1 -e ''`,
  },
};

function mavenImport(flags) {
  const named = (name) => `<groupId>test</groupId><artifactId>${name}</artifactId><version>1</version>`;
  return `echo "<project><modelVersion>4.0.0</modelVersion>${named("app")}<packaging>pom</packaging><dependencyManagement><dependencies>
    <dependency>${named("$1")}<type>pom</type><scope>import</scope></dependency></dependencies></dependencyManagement></project>" >$1.xml
    mvn -B -q ${flags} -f $1.xml validate`;
}

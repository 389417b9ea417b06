// A lived-in home for the tests of tools.
import assert from "node:assert/strict";
import { homedir } from "node:os";
import { shell, World } from "../credentials/world.mjs";

export const KERNELS = { "with namespaces": undefined, "without namespaces": { namespaces: false, landlock: 4 } };

export async function createWorld(kernel) {
  const world = await World.create();
  // Only the user's settings name the registry. Any other is behind a proxy on which nothing listens.
  delete world.env.npm_config_registry;
  Object.assign(world.env, {
    https_proxy: "http://127.0.0.1:9",
    HTTPS_PROXY: "http://127.0.0.1:9",
    NO_PROXY: "127.0.0.1",
    pnpm_config_fetch_retries: "0",
    LANG: "C.UTF-8",
    // Java does not read HOME.
    MAVEN_OPTS: `-Duser.home=${world.home}`,
    GRADLE_OPTS: `-Duser.home=${world.home}`,
  });
  const toolchains = { RUSTUP_HOME: `${homedir()}/.rustup`, PYENV_ROOT: `${homedir()}/.pyenv`, JAVA_HOME: undefined };
  for (const [name, usual] of Object.entries(toolchains)) world.env[name] = process.env[name] ?? usual;
  // The scripts on the user's PATH start programs from here.
  world.configure({ allow: { read: [`${import.meta.dirname}/node_modules`] } });
  if (kernel) await world.onKernel(kernel);
  // Go's modules are read-only.
  world.defer(() => world.outside(`chmod -R u+rwX ${world.root}`));
  return world;
}

/** Runs a script in the jail. It has to work, and the sandbox must have nothing to say. */
export async function worksQuietly(session, script) {
  const result = await session.run(shell(script));
  assert.ok(result.ok && !result.value.includes("[exit"), `${script}\n${result.text}`);
  assert.deepEqual(
    result.notes.filter((note) => !note.startsWith("/tmp is private")),
    [],
    script,
  );
  return result.value;
}

/** Lists all of home but the project and our state, with each file's mode, time and digest. */
export function inventory(world) {
  const outside = "\\( -path ./project -o -path ./.local/state/pi-run-code \\) -prune -o";
  return world.outside(`cd; { find . ${outside} -type d -printf '%p %m\\n' -o -printf '%p %m %T@ %l\\n'
    find . ${outside} -type f -exec sha256sum {} +; } | sort`);
}

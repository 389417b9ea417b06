// The packages that a config lists, installed by an npm that refuses git and URL packages by default.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { World } from "../credentials/world.mjs";

/** Gives a function that publishes a package which exports its name, and gives its addresses. */
async function setUp(world) {
  assert.ok(process.env.NPM_12, "NOT TESTED: this needs npm 12; run it through tools/with-tools");
  world.program("npm", `exec node '${process.env.NPM_12}' "$@"`);
  const server = createServer(({ url }, response) => response.end(readFileSync(join(world.root, url))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  world.defer(() => server.close().closeAllConnections());
  return async (name, dependencies = {}) => {
    const directory = join(world.root, name);
    const scripts = { prepare: `touch ${world.root}/ran`, install: `touch ${world.root}/ran` };
    world.write(join(directory, "package.json"), { name, version: "1.0.0", dependencies, scripts });
    world.write(join(directory, "index.js"), `module.exports = "${name}"`);
    await world.outside(`cd ${world.root}; tar -czf ${name}.tgz ${name}
      cd ${name}; git init -q; git add .; git commit -qm first`);
    return { git: `git+file://${directory}`, url: `http://127.0.0.1:${server.address().port}/${name}.tgz` };
  };
}

async function install(world, packages) {
  world.configure({ packages });
  const { status, stdout, stderr } = await world.cli("install");
  return { status, printed: stdout + stderr };
}

test("npm, version 12: listed URL and git packages are installed, and run no script", async () => {
  await using world = await World.create();
  const publish = await setUp(world);
  const [alpha, bravo, charlie] = [await publish("alpha"), await publish("bravo"), await publish("charlie")];
  const packages = { alpha: alpha.url, bravo: bravo.git };
  for (const listed of [packages, { ...packages, charlie: charlie.url }]) {
    const { status, printed } = await install(world, listed);
    assert.equal(status, 0, printed);
  }
  assert.equal((await world.cli("run", "-e", "[alpha, bravo, charlie].join()")).stdout, "alpha,bravo,charlie\n");
  assert.ok(!existsSync(join(world.root, "ran")));
});

test("npm, version 12: a package's own git dependency is refused until the user allows it to npm", async () => {
  await using world = await World.create();
  const publish = await setUp(world);
  const outer = await publish("outer", { inner: (await publish("inner")).git });
  const refused = await install(world, { outer: outer.url });
  assert.equal(refused.status, 1);
  assert.match(refused.printed, /EALLOWGIT.*inner/);

  world.write("../.npmrc", "allow-git=all\n");
  const allowed = await install(world, { outer: outer.url });
  assert.equal(allowed.status, 0, allowed.printed);
});

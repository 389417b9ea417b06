// Each package manager works in a run as it does on the host, and neither gets in the other's way.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SECRET } from "../credentials/world.mjs";
import { createWorld, inventory, KERNELS, worksQuietly } from "./home.mjs";
import { startRegistry } from "./registry.mjs";
import { TOOLS } from "./tools.mjs";

async function setUp(world, tool, kernel) {
  const registry = await startRegistry(world);
  for (const [name, text] of Object.entries(tool.settings?.(registry, world.home) ?? {}))
    world.write(`../${name}`, text);
  for (const [name, script] of Object.entries(tool.programs ?? {})) world.program(name, script);
  Object.assign(world.env, { REGISTRY: registry.url }, tool.env?.(registry, world.home));
  await world.outside(tool.start ?? ":");
  const session = world.session();
  const works = (script) =>
    kernel && tool.hasNotesWithoutNamespaces ? session.works(script) : worksQuietly(session, script);
  return {
    registry,
    session,
    onHost: (script, name) => world.outside(`set -- ${name}; ${script}`),
    inJail: (script, name) => works(`JAILED=1; set -- ${name}; ${script}`),
  };
}

for (const [name, tool] of Object.entries(TOOLS)) {
  for (const [where, kernel] of Object.entries(KERNELS)) {
    test(`${name}, ${where}: install on the host, add in a run, add offline, use on the host`, async () => {
      await using world = await createWorld(kernel);
      const { registry, session, onHost, inJail } = await setUp(world, tool, kernel);
      await onHost(tool.add, "alpha");
      await onHost(`mkdir ../other; cd ../other; ${tool.start ?? ":"}\n${tool.add}`, "charlie");
      await world.cli("run", "-e", "1");
      const before = await inventory(world);

      await inJail(tool.add, "bravo");
      registry.refuses = (isArchive) => isArchive || !tool.needsIndex;
      const isCold = kernel && tool.isColdWithoutNamespaces;
      if (isCold) registry.refuses = () => false;
      await inJail((!isCold && tool.addOffline) || tool.add, "charlie");
      for (const each of ["alpha", "bravo", "charlie"]) assert.equal(await inJail(tool.use, each), each);
      assert.equal(await inventory(world), before);
      const halves = `'${SECRET.slice(0, 9)}''${SECRET.slice(9)}'`;
      const places = await world.outside(
        "cd; find . -mindepth 1 \\( -path ./project -o -path ./.local/state \\) -prune -o -type f -print",
      );
      world.write("places", places);
      assert.equal(await session.works(`cd; xargs -d '\\n' grep -lsF ${halves} <project/places || true`), "");

      registry.refuses = () => false;
      for (const each of ["alpha", "bravo", "charlie"]) assert.equal(await onHost(tool.use, each), each);
      await onHost(tool.add, "delta");
      assert.equal(await inJail(tool.use, "delta"), "delta");
    });

    test(`${name}, ${where}: a first install in a run works on the host too`, async () => {
      await using world = await createWorld(kernel);
      const { onHost, inJail } = await setUp(world, tool, kernel);
      await inJail(tool.add, "alpha");
      assert.equal(await inJail(tool.use, "alpha"), "alpha");
      assert.equal(await onHost(tool.use, "alpha"), "alpha");
      await onHost(tool.add, "bravo");
    });
  }
}

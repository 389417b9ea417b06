import assert from "node:assert/strict";
import { test } from "node:test";
import { Docker } from "./places.mjs";
import { testWorkflows } from "./workflows.mjs";

const { place, pi, name, sh, confirmed, testDestroy } = await testWorkflows(Docker);

test("what Docker lacks is refused", async () => {
  assert.match(await pi.fails("/sprite-policy allow example.com"), /Docker/);
  assert.match(await pi.toolFails("sprite_policy", { action: "get" }), /Docker/);
});

test("checkpoints are compared and deleted, and undo passes a deleted one", async () => {
  const [id] = /v\d+/.exec(await pi.succeeds("/sprite-checkpoint"));
  await sh("touch since");
  assert.match(await pi.succeeds(`/sprite-checkpoints diff ${id}`), /since/);
  assert.match(await pi.fails(`/sprite-checkpoints delete ${id}`), /did not confirm/);
  await confirmed(() => pi.succeeds(`/sprite-checkpoints delete ${id}`));
  assert.match(await pi.fails("/sprite-undo"), /has no checkpoint of this environment left/);
});

test("a container is stopped", async () => {
  assert.match(await pi.succeeds(`/sprite stop ${name}`), /Tools fail until/);
  assert.equal(await place.docker("inspect", "--format={{.State.Running}}", name), "false\n");
});

test("a stopped container is started, and used with another working directory", async () => {
  await pi.succeeds(`/sprite use ${name} /var/tmp`);
  assert.equal(await pi.tool("bash", { command: "pwd" }), "/var/tmp\n");
});

testDestroy();

import assert from "node:assert/strict";
import { test } from "node:test";
import { Docker } from "./places.mjs";
import { testWorkflows } from "./workflows.mjs";

const { pi, name, testDestroy } = await testWorkflows(Docker);

test("what Docker lacks is refused", async () => {
  assert.match(await pi.fails("/sprite-policy allow example.com"), /Docker/);
  assert.match(await pi.toolFails("sprite_policy", { action: "get" }), /Docker/);
});

test("a container is used with another working directory", async () => {
  await pi.succeeds(`/sprite use ${name} /var/tmp`);
  assert.equal(await pi.tool("bash", { command: "pwd" }), "/var/tmp\n");
});

testDestroy();

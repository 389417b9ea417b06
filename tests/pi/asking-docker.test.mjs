import assert from "node:assert/strict";
import { test } from "node:test";
import { Docker } from "./places.mjs";

test("in the project's container a grant is mounted for one run, and Always is not offered", async (context) => {
  const backend = { kind: "docker", image: "busybox:test", network: "none" };
  const place = await Docker.open({ "../.private/key": "fake key", "../.pi/agent/pi-run-code.json": { backend } });
  context.after(() => place.close());
  const pi = place.home.start();
  pi.choose = () => "Once";
  const code = `await $\`cat ${place.home.path}/.private/key\``;
  assert.equal(await pi.tool("run_code", { code, allow: { read: ["~/.private"] } }), "fake key");
  assert.deepEqual(pi.ui("select")[0].options, ["No", "Once", "This session"]);
  assert.match(await pi.toolFails("run_code", code), /No such file/);
});

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, eventually, ROOT } from "./pi.mjs";
import { Sprites } from "./places.mjs";
import { testWorkflows } from "./workflows.mjs";

const { place, pi, name, sh, asked, confirmed, testDestroy } = await testWorkflows(Sprites);
const { home, standIn } = place;
const rules = async () => JSON.parse((await standIn.api("GET", `/v1/sprites/${name}/policy/network`)).text).rules;

test("a policy is tightened at once, and loosened only after a yes to the difference", async () => {
  await pi.succeeds("/sprite-policy deny evil.example");
  const allow = { action: "allow", domain: "example.com" };
  assert.match(await pi.toolFails("sprite_policy", allow), /did not confirm/);
  assert.match(asked().at(-1), /example\.com/);
  assert.deepEqual(await rules(), [{ domain: "evil.example", action: "deny" }]);
  await confirmed(() => pi.tool("sprite_policy", allow));
  assert.match(await pi.succeeds("/sprite-policy"), /evil\.example.*example\.com/s);
  await confirmed(() => pi.succeeds("/sprite-policy unrestricted"));
  assert.deepEqual(await rules(), []);
});

test("with no UI, a service is not exposed", async () => {
  const service = { action: "create", name: "open", command: "sleep", args: ["1000"], httpPort: 8080 };
  const { results } = await home.oneShot([["sprite_service", service]], "--sprite", name);
  assert.match(results[0].text, /^Failed: nothing was changed.*cannot ask/);
  assert.doesNotMatch(await pi.succeeds("/sprite-services"), /open/);
});

test("if the checkpoint fails, the change does not go ahead", async () => {
  place.configure({ checkpoint: { mode: "risky" } });
  await standIn.fault("checkpointError", { message: "the disk is full" });
  assert.match(await pi.toolFails("write", { path: "file.txt", content: "lost" }), /nothing was done.*disk is full/s);
  assert.equal(await pi.tool("read", { path: "file.txt" }), "pushed\n");
  place.configure({ checkpoint: { mode: "turn" } });
  assert.match(await pi.toolFails("read", { path: "file.txt" }), /disk is full/);
  await standIn.control("clearFaults");
  place.configure({ checkpoint: { mode: "off" } });
});

test("an abort cancels a workflow, in the environment too", async () => {
  const isRunning = async () => /sleep.987/.test(await sh("cat /proc/[0-9]*/cmdline 2>/dev/null; true"));
  place.configure({ bootstrap: { commands: ["sleep 987"] } });
  const running = pi.toolFails("sprite_bootstrap", {});
  await eventually("the setup ran", isRunning);
  await pi.send({ type: "abort" });
  assert.match(await running, /cancelled/i);
  await eventually("the setup ended", async () => !(await isRunning()));
  place.configure({ bootstrap: {} });
});

test("a Pi inside a Sprite takes checkpoints of it, with no token", async () => {
  const libraries = (await home.exec("ldd", [BINARY])).stdout.match(/(?<==> )\/(?!lib|usr)\S+(?=\/)/g) ?? [];
  const own = ["pi", "package.json", "tests/pi/pi.mjs", "tests/pi/model.mjs", "tests/kit/home.mjs"].map((path) =>
    join(ROOT, path),
  );
  for (const path of new Set([...own, BINARY, ...libraries])) await standIn.control("share", { path });
  await standIn.create("inside");
  const script = `const { Home } = await import("${own[2]}");
    await using home = await Home.create();
    const { results } = await home.oneShot([["write", { path: "a", content: "" }], ["sprite_checkpoint", { action: "list" }]]);
    console.log(home.has("a"), results[1].text)`;
  const shown = await place.sh("inside", `PI_RUN_CODE_BIN=${BINARY} node --input-type=module -e '${script}'`);
  assert.match(shown, /^true .*v1/s);
  assert.match((await standIn.api("GET", "/v1/sprites/inside/checkpoints")).text, /"v1"/);
  await standIn.api("DELETE", "/v1/sprites/inside");
});

test("each feature works on a configured environment without the others", async () => {
  const uses = {
    sprite: ["/sprite", "sprite_manage", "sprite_job"],
    checkpoints: ["/sprite-checkpoints", "sprite_checkpoint"],
    services: ["/sprite-services", "sprite_service"],
    policy: ["/sprite-policy", "sprite_policy"],
    transfer: ["/sprite-cp .:file.txt copied.txt", "sprite_transfer"],
    bootstrap: ["/sprite-bootstrap", "sprite_bootstrap", "sprite_job"],
    ci: ["/sprite-ci true", "sprite_ci", "sprite_job"],
    workers: ["/sprite-workers", "sprite_workers", "sprite_job"],
    "rpc-host": ["/sprite-rpc", "sprite_rpc_host"],
  };
  const { extensions } = JSON.parse(fs.readFileSync(join(ROOT, "package.json"))).pi;
  assert.deepEqual(extensions, ["./pi/index.ts", ...Object.keys(uses).map((feature) => `./pi/features/${feature}.ts`)]);

  place.configure({ sprite: name, ci: { cleanup: "always" } });
  home.extensions = [];
  const alone = home.start();
  for (const [feature, [command, ...tools]] of Object.entries(uses)) {
    const packages = [{ source: ROOT, extensions: [`pi/features/${feature}.ts`] }];
    home.write({ "../.pi/agent/settings.json": { packages } });
    await alone.send({ type: "new_session" });
    await alone.succeeds(command);
    await alone.run({ path: "file.txt" }, "read");
    assert.deepEqual(home.model.toolNames, ["read", "bash", "edit", "write", ...tools]);
  }
  await alone.quit();
});

testDestroy();

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, Home } from "./pi.mjs";

const GLOBAL = "../.pi/agent/pi-run-code.json";
const LOCAL = ".pi/pi-run-code.json";
const ESCAPE = "fs.writeFileSync('../shared/out.txt', 'x'); return 'written'";
const LOOSE = { [LOCAL]: { allow: { write: ["../shared"] } }, "../shared/readme": "" };

test("with no UI, an untrusted config is ignored, and the result says so", async () => {
  await using home = await Home.create(LOOSE);
  const { results } = await home.oneShot([ESCAPE]);
  assert.match(results[0].text, /denied by the policy.*is not trusted.*allow writing "\.\.\/shared"/s);
  assert.ok(!home.has("../shared/out.txt"));
});

test("trust is asked once, and covers only what was shown", async () => {
  await using home = await Home.create(LOOSE);
  const pi = home.start();
  const refused = await pi.runTogether([ESCAPE, ESCAPE]);
  assert.ok(refused.every(({ text }) => text.includes("is not trusted")) && !home.has("../shared/out.txt"));
  await pi.send({ type: "new_session" });
  await pi.run("1");
  const asked = () => pi.ui("confirm").map(({ message }) => message);
  assert.deepEqual(asked(), [`${join(home.project, LOCAL)} asks to:\n  - allow writing "../shared"`]);

  // The file changes under the dialog, and the second question is refused.
  pi.answer = () => {
    pi.answer = () => false;
    home.write({ [LOCAL]: { profile: "host" } });
    return true;
  };
  assert.match(await pi.command("/run-code trust"), /profile +workspace/);
  assert.match(asked()[2], /use the host profile/);

  home.write(LOOSE);
  pi.answer = () => true;
  await pi.command("/run-code trust");
  assert.equal((await pi.run(ESCAPE)).text, "written");
  assert.match(home.model.description, /may write \S+\/shared/);
  assert.equal(asked().length, 4);

  assert.match((await home.oneShot([ESCAPE])).results[0].text, /^written/);
  assert.match(
    (await home.oneShot([ESCAPE], "--no-approve")).results[0].text,
    /denied.*Pi does not trust the project/s,
  );
});

test("a configured package is installed once trusted, described, and a global", async () => {
  await using home = await Home.create({
    "greeter/package.json": { name: "tiny-greeter", version: "1.0.0" },
    "greeter/index.js": "exports.greet = (name) => 'hello ' + name",
    [LOCAL]: { packages: { "tiny-greeter": { version: "./tiny-greeter-1.0.0.tgz", description: "Greets people" } } },
  });
  await home.exec("tar", ["czf", "tiny-greeter-1.0.0.tgz", "greeter"]);
  const pi = home.start();
  pi.answer = () => true;
  assert.match((await pi.run("tinyGreeter.greet('Pi')")).text, /^hello Pi/);
  assert.match(pi.ui("confirm")[0].message, /install the package tiny-greeter/);
  assert.match(home.model.description, /`tinyGreeter` \(tiny-greeter\): Greets people/);
  assert.match(await pi.command("/run-code"), /packages +tiny-greeter@.* as tinyGreeter/);
});

test("tools holds what allow.tools names, and calls go through Pi", async () => {
  await using home = await Home.create({ "note.txt": "noted", "guarded.txt": "never" });
  home.extensions.push(join(import.meta.dirname, "hooks.mjs"));
  const pi = home.start();
  const names = async () => (await pi.run("Object.keys(tools).sort().join() || 'none'")).text;
  assert.equal(await names(), "none");

  home.write({ [GLOBAL]: { allow: { tools: ["read", "wait", "grep", "run_code"] } } });
  assert.equal(await names(), "read,wait");
  assert.match(home.model.description, /other tools: read, wait\.$/);
  assert.equal((await pi.run("await tools.read({ path: 'note.txt' })")).text, "noted");
  assert.match((await pi.run("await tools.read({ path: 'guarded.txt' })")).text, /tools\.read failed: guarded/);
  assert.match((await pi.run("await tools.bash({ command: 'true' })")).text, /can add "bash"/);
  assert.match((await pi.run("await tools.grep({})")).text, /no active tool named grep/);

  await pi.run("tools.wait(); while (!fs.existsSync('waiting')) await sleep(5); return");
  await eventually("the tool that the snippet left was aborted", () => home.has("aborted"));

  home.write({ [GLOBAL]: { profile: "host" } });
  assert.equal(await names(), "bash,edit,read,wait,write");
  assert.equal((await pi.run("(await tools.bash({ command: 'exit 3' })).exit_code")).text, "3");
});

test("the escape hatch runs on Node.js, and warns once", async () => {
  await using home = await Home.create(LOOSE);
  home.env.PI_RUN_CODE_UNSANDBOXED = " Yes ";
  const pi = home.start();
  assert.match((await pi.run(ESCAPE)).text, /^written/);
  assert.match(home.model.description, /No sandbox/);
  assert.match((await pi.run("store('path', process.execPath); process.exit(3)")).text, /status 3/);
  assert.match((await pi.run("load('path')")).text, /^\S+\/node$/m);
  assert.equal((await pi.run("image(Buffer.from('GIF89a'))")).images[0].mimeType, "image/gif");
  const running = pi.run("print('spinning'); for (;;);");
  await pi.shows("spinning");
  await pi.send({ type: "abort" });
  assert.equal((await running).details.errorKind, "cancelled");
  await pi.send({ type: "new_session" });
  await pi.run("1");
  assert.deepEqual(
    pi.ui("notify").map(({ notifyType, message }) => [notifyType, message.includes("no sandbox")]),
    [["warning", true]],
  );

  const { stderr } = await home.oneShot(["1", "2"]);
  assert.equal(stderr.match(/PI_RUN_CODE_UNSANDBOXED/g).length, 1);
});

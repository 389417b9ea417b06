// Which environment a session uses, and that its tools never fall back to this machine.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Home, ROOT } from "./pi.mjs";
import { Sprites, USER_CONFIG } from "./places.mjs";

const RELOADS = `export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() })`;
const HAS_BASH = `export default (pi) => pi.registerTool({ name: "bash", label: "bash", description: "Another's bash",
  parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "on the host" }] }) })`;

const place = await Sprites.open({
  "../.pi/agent/settings.json": { defaultTools: ["+grep", "+find", "+ls"], shellCommandPrefix: "PREFIXED=yes" },
  "../reloads.mjs": RELOADS,
  "../has-bash.mjs": HAS_BASH,
  "note.txt": "on the host",
});
const { home, standIn } = place;
after(() => place.close());
place.configure({ checkpoint: { mode: "off" } });
await standIn.create("dev");
home.extensions.push(join(home.path, "reloads.mjs"));
const pi = home.start();

const directory = async (session = pi) => (await session.tool("bash", { command: "pwd" })).trim();
const spriteTools = () => home.model.toolNames.filter((name) => name.startsWith("sprite_"));

async function assertAllFail(session, why) {
  const path = "note.txt";
  const results = await session.runTogether([
    ["read", { path }],
    ["write", { path, content: "changed" }],
    ["edit", { path, edits: [{ oldText: "host", newText: "changed" }] }],
    ["bash", { command: `echo changed > ${path}` }],
    ["grep", { pattern: "host" }],
    ["find", { pattern: "*" }],
    ["ls", {}],
    `fs.writeFileSync("${path}", "changed")`,
  ]);
  for (const { text, isError } of results) assert.ok(isError && why.test(text), text);
  await assert.rejects(session.send({ type: "bash", command: `echo changed > ${path}` }), why);
  assert.equal(fs.readFileSync(join(home.project, path), "utf8"), "on the host");
}

test("with nothing selected, the model hears nothing of environments", async () => {
  assert.equal(await directory(), home.project);
  assert.deepEqual(spriteTools(), []);
  assert.doesNotMatch(home.model.systemPrompt.replaceAll(ROOT, ""), /sprite/i);
  assert.equal(await pi.succeeds("/sprite"), "Tools act on this machine.");
  assert.equal(pi.statusLine, undefined);
  assert.match(await pi.fails("/sprite use absent"), /absent.*Tools still act on this machine/s);
  for (const line of ["/sprite constructor", "/sprite use", "/sprite-use a b c", "/docker"]) {
    assert.match(await pi.fails(line), /usage: \//);
  }
  assert.match(await pi.fails("/sprite use 'dev"), /not closed/);
});

test("a selection moves the tools, and the status line and the prompt say so", async () => {
  assert.match(await pi.succeeds("/sprite use dev '/workspace/my dir'"), /dev.*\/workspace\/my dir/);
  assert.equal(await directory(), "/workspace/my dir");
  assert.match(pi.statusLine, /Sprite dev/);
  assert.match(home.model.systemPrompt, /bash.* act on .*Sprite dev/);
  assert.match(home.model.systemPrompt, /<cwd>\s*\/workspace\/my dir/);
  assert.equal(spriteTools().length, 10);
  assert.equal(pi.servers.length, 1);
});

test("a selection that the binary refuses leaves the one before", async () => {
  assert.match(await pi.fails("/sprite use dev relative"), /absolute path.*still act on the Sprite dev/s);
  assert.match(await pi.fails("/docker 'no image'"), /no image.*still act on the Sprite dev/s);
  assert.match(await pi.succeeds("/sprite list"), /dev/);
});

test("a reload keeps the selection", async () => {
  await pi.command("/again");
  assert.equal(await directory(), "/workspace/my dir");
});

test("while the environment is down, every tool fails", async () => {
  await standIn.fault("answer", { status: 401, body: { error: "authentication failed" } });
  await standIn.control("pause");
  await assertAllFail(pi, /token/i);
  assert.match(pi.statusLine, /unavailable/);
  await standIn.control("clearFaults");
  assert.equal(await directory(), "/workspace/my dir");
  assert.doesNotMatch(pi.statusLine, /unavailable/);
});

test("even with a yes, the model cannot take the host profile to this machine", async () => {
  home.write({ [USER_CONFIG]: { profile: "host" } });
  pi.answer = () => true;
  assert.match(await pi.toolFails("sprite_manage", { action: "local" }), /Only the user .* \/sprite local/);
  pi.answer = () => false;
  assert.equal(await directory(), "/workspace/my dir");
  home.write({ [USER_CONFIG]: {} });
});

test("the model leaves an environment that the user chose only with a yes", async () => {
  assert.match(await pi.toolFails("sprite_manage", { action: "local" }), /did not confirm/);
  await pi.tool("sprite_manage", { action: "select", name: "dev" });
  assert.match(await pi.toolFails("sprite_manage", { action: "local" }), /did not confirm/);
  assert.equal(await directory(), "/workspace/project");
  pi.answer = () => true;
  await pi.tool("sprite_manage", { action: "local" });
  pi.answer = () => false;
  assert.equal(await directory(), home.project);
});

test("after local, Pi's settings hold and commands keep their target", async () => {
  assert.equal(await pi.tool("read", { path: "note.txt" }), "on the host");
  assert.equal(await pi.tool("bash", { command: "echo $PREFIXED" }), "yes\n");
  assert.deepEqual([spriteTools(), pi.statusLine], [[], undefined]);
  assert.match(await pi.succeeds("/sprite status"), /this machine, and \/sprite commands on dev/);
  await pi.succeeds("/sprite-checkpoint while local");
  assert.match((await standIn.api("GET", "/v1/sprites/dev/checkpoints")).text, /while local/);
});

test("new, resumed and forked sessions go back to the configured default, unless the user says yes", async () => {
  const { sessionFile } = await pi.send({ type: "get_state" });
  const { messages } = await pi.send({ type: "get_fork_messages" });
  for (const change of [
    { type: "fork", entryId: messages.at(-1).entryId },
    { type: "new_session" },
    { type: "switch_session", sessionPath: sessionFile },
  ]) {
    await pi.succeeds("/sprite-use dev");
    await pi.send(change);
    assert.deepEqual([await directory(), pi.statusLine], [home.project, undefined], change.type);
  }
  place.configure({ sprite: "dev" });
  await pi.succeeds("/sprite-local");
  await pi.send({ type: "new_session" });
  assert.equal(await directory(), "/workspace/project");
});

test("toolActivation decides on the sprite tools, and not on routing", async () => {
  place.configure({ toolActivation: "off" });
  assert.equal(await directory(), "/workspace/project");
  assert.deepEqual(spriteTools(), []);
  place.configure({ toolActivation: "always", sprite: undefined });
  await pi.send({ type: "new_session" });
  assert.equal(await directory(), home.project);
  assert.equal(spriteTools().length, 10);
});

test("a call in the turn of the model's own selection does not reach this machine", async () => {
  const write = ["write", { path: "early.txt", content: "" }];
  const [selected, early] = await pi.runTogether([["sprite_manage", { action: "create", name: "Its Own" }], write]);
  assert.match(selected.text, /its-own/);
  assert.match(early.text, /^Failed.*Repeat the call/);
  await pi.tool(...write);
  assert.deepEqual([await place.sh("its-own", "ls"), home.has("early.txt")], ["early.txt\n", false]);
  await pi.tool("sprite_manage", { action: "local" });
  assert.equal(await directory(), home.project);
});

test("a project's sprites.json selects only once it is trusted, and an edit does not move the tools here", async () => {
  home.write({ ".pi/sprites.json": { sprite: "dev" } });
  assert.equal(await directory(), home.project);
  assert.match(pi.ui("confirm").at(-1).message, /sprites\.json.*dev/s);
  pi.answer = () => true;
  await pi.command("/run-code trust");
  pi.answer = () => false;
  await pi.send({ type: "new_session" });
  assert.equal(await directory(), "/workspace/project");
  home.write({ ".pi/sprites.json": { sprite: "dev", remoteCwd: "/workspace/edited" } });
  await assertAllFail(pi, /changed since it was trusted/);
  await pi.succeeds("/sprite local");
  assert.equal(await directory(), home.project);
  fs.rmSync(join(home.project, ".pi/sprites.json"));
});

test("a config that stops selecting in mid-prompt does not move the tools here", async () => {
  place.configure({ sprite: "dev", toolActivation: "auto" });
  await pi.send({ type: "new_session" });
  home.script([{ command: "echo waiting; until rm go 2>/dev/null; do sleep 0.05; done" }], "bash");
  const late = pi.runTogether([["write", { path: "late.txt", content: "" }], "fs.writeFileSync('late.txt', '')"]);
  await pi.shows("waiting");
  place.configure({ sprite: undefined });
  await place.sh("dev", "touch go");
  for (const { text } of await late) assert.match(text, /^Failed.*stopped selecting/);
  assert.ok(!home.has("late.txt"));
});

test("a broken config stops the tools only if it names an environment", async () => {
  place.configure({ sprite: "dev", mode: "far" });
  await pi.send({ type: "new_session" });
  await assertAllFail(pi, /sprites\.json.*mode/s);
  place.configure({ sprite: undefined });
  assert.equal(await directory(), home.project);
  home.write({ [USER_CONFIG]: { backend: { image: "busybox:test" }, mistyped: 1 } });
  assert.match(await pi.toolFails("bash", { command: "pwd" }), /mistyped/);
  home.write({ [USER_CONFIG]: { allow: { shell: ["docker"] }, mistyped: 1 } });
  assert.equal(await directory(), home.project);
  home.write({ [USER_CONFIG]: {} });
  place.configure({ sprite: "dev", mode: undefined });
});

test("with no binary, a configured environment stops the tools, until the user goes local", async () => {
  await pi.quit();
  const binary = home.env.PI_RUN_CODE_BIN;
  home.env.PI_RUN_CODE_BIN = join(home.path, "absent");
  const stranded = home.start();
  home.env.PI_RUN_CODE_BIN = binary;
  await assertAllFail(stranded, /PI_RUN_CODE_BIN/);
  await stranded.succeeds("/sprite local");
  assert.equal(await directory(stranded), home.project);
});

test("Pi's flags set the default, and another extension's tool is stopped only in an environment", async () => {
  home.extensions = [ROOT, join(home.path, "has-bash.mjs")];
  const flagged = home.start("--sprite", "its-own", "--sprite-cwd", "/workspace/flag", "--sprite-local");
  assert.equal(await directory(flagged), "on the host");
  assert.match(await flagged.succeeds("/sprite"), /commands on its-own/);
  await flagged.succeeds("/sprite use dev");
  assert.match(await flagged.toolFails("bash", { command: "pwd" }), /bash tool would not act on .*dev/);
  await flagged.tool("write", { path: "flag.txt", content: "" });
  assert.equal(await place.sh("dev", "ls /workspace/flag"), "flag.txt\n");
});

test("tools that are confined act on the environment, and come back to the sandbox", async () => {
  home.extensions = [ROOT];
  home.write({ [USER_CONFIG]: { confineTools: true }, "../.private/key": "fake key" });
  const session = home.start("--sprite", "dev");
  assert.deepEqual([await directory(session), session.status("confinement")], ["/workspace/project", undefined]);
  await session.succeeds("/sprite local");
  assert.deepEqual([await directory(session), session.status("confinement")], [home.project, "tools confined"]);
  assert.match(await session.toolFails("bash", { command: "cat ~/.private/key" }), /Note: .*not allowed/);
});

test("with run_code off and no environment, nothing is started or asked", async () => {
  await using plain = await Home.create({ ".pi/pi-run-code.json": { profile: "host" } });
  const session = plain.start("--tools", "bash");
  assert.equal(await directory(session), plain.project);
  assert.deepEqual([session.servers, session.ui("confirm")], [[], []]);
  plain.write({ "../.pi/agent/sprites.json": { sprite: "dev", baseURL: standIn.url } });
  assert.match(await session.toolFails("bash", { command: "pwd" }), /needs a token|no Sprites token/);
});

// Pi's own tools in the sandbox of this machine.
import assert from "node:assert/strict";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { CHOICES, eventually, Home, ROOT, SETTINGS } from "./pi.mjs";
import { USER_CONFIG } from "./places.mjs";

const FILES = {
  [SETTINGS]: { defaultTools: ["+grep", "+find", "+ls"] },
  "../.private/key": "fake key",
  "note.txt": "untouched",
};
const PEEK = { command: "cat ~/.private/key" };
const WAIT = { command: "echo waiting; until rm go 2>/dev/null; do sleep 0.05; done" };
const HAS_BASH = `export default (pi) => pi.registerTool({ name: "bash", label: "bash", description: "Another's bash",
  parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "on the host" }] }) })`;

const replacing = (path, oldText, newText) => ["edit", { path, edits: [{ oldText, newText }] }];
const confinedHome = (files, config) =>
  Home.create({ ...FILES, [USER_CONFIG]: { confineTools: true, ...config }, ...files });
const bashParameters = (home) =>
  Object.keys(
    home.model.lastRequest.tools.find((tool) => tool.function.name === "bash").function.parameters.properties,
  );

async function seesKey(pi) {
  const { text } = await pi.run(PEEK, "bash");
  if (text !== "fake key") assert.match(text, /^cat: .*(No such file|Permission denied)/);
  return text === "fake key";
}

async function assertAllFail(home, pi, why) {
  const path = "note.txt";
  const results = await pi.runTogether([
    ["read", { path }],
    ["write", { path, content: "changed" }],
    replacing(path, "untouched", "changed"),
    ["bash", { command: `echo changed > ${path}` }],
    ["grep", { pattern: "untouched" }],
    ["find", { pattern: "*" }],
    ["ls", {}],
  ]);
  for (const { text, isError } of results) assert.ok(isError && why.test(text), text);
  assert.equal(home.read(path), "untouched");
}

test("the command confines the tools, in later sessions too, until it is turned off, and ! stays free", async () => {
  await using home = await Home.create(FILES);
  const pi = home.start();
  assert.deepEqual([await seesKey(pi), pi.status("confinement")], [true, undefined]);
  assert.match(await pi.fails("/run-code confine sideways"), /usage/);
  await pi.succeeds("/run-code confine");
  assert.deepEqual([await seesKey(pi), pi.status("confinement")], [false, "tools confined"]);
  assert.deepEqual(bashParameters(home), ["command", "timeout", "allow", "reason"]);
  assert.match(home.model.systemPrompt, /bash.* share one sandbox/);
  assert.match(await pi.succeeds("/run-code"), /confined +run_code and Pi's own tools/);
  assert.equal((await pi.send({ type: "bash", ...PEEK })).output, "fake key");
  assert.equal(await seesKey(home.start("--tools", "bash")), false);

  home.write({ ".pi/pi-run-code.json": { confineTools: false } });
  assert.equal(await seesKey(pi), false);
  assert.match(await pi.succeeds("/run-code confine off"), /no longer/);
  assert.deepEqual([await seesKey(pi), pi.status("confinement")], [true, undefined]);
  assert.deepEqual(bashParameters(home), ["command", "timeout"]);
});

test("a config confines them with run_code off too, and the command cannot lift that", async () => {
  await using home = await Home.create({ ...FILES, ".pi/pi-run-code.json": { confineTools: true } });
  const pi = home.start("--tools", "bash");
  assert.equal(await seesKey(pi), false);
  assert.match(await pi.fails("/run-code confine off"), /stay confined.*"confineTools"/);
  assert.equal(await seesKey(pi), false);
  assert.deepEqual(home.model.toolNames, ["bash"]);
});

test("each file tool asks once for a path beyond the policy, and does nothing after a no", async () => {
  await using home = await confinedHome({ "../other/a.txt": "old" });
  const pi = home.start();
  const calls = [
    [["read", { path: "~/.private/key" }], /^fake key$/],
    [["ls", { path: "~/.private" }], /^key$/],
    [["find", { pattern: "*", path: "~/.private" }], /^key$/],
    [["grep", { pattern: "fake", path: "~/.private" }], /^key:1: fake key$/],
    [replacing("../other/a.txt", "old", "new"), /^Successfully/],
    [["write", { path: "../other/deep/Makefile", content: "all:" }], /^Successfully/],
  ];
  pi.choose = () => "Once";
  for (const [index, [[name, args], answer]] of calls.entries()) {
    assert.match(await pi.tool(name, args), answer);
    assert.equal(pi.ui("select").length, index + 1);
  }
  assert.deepEqual([home.read("../other/a.txt"), home.read("../other/deep/Makefile")], ["new", "all:"]);

  home.write({ "../other/a.txt": "old", "../other/deep/Makefile": "kept" });
  pi.choose = () => "No";
  for (const [[name, args]] of calls) assert.match(await pi.toolFails(name, args), /Failed: .*said no/s);
  assert.deepEqual([home.read("../other/a.txt"), home.read("../other/deep/Makefile")], ["old", "kept"]);
});

test("an invalid allow is the call's own fault", async () => {
  await using home = await confinedHome();
  const pi = home.start();
  const text = await pi.toolFails("bash", { command: "rm note.txt", allow: { shell: true } });
  assert.match(text, /^Failed: .*unknown field `shell`.*$/);
  assert.deepEqual([home.has("note.txt"), pi.status("confinement")], [true, "tools confined"]);
});

test("a denied file is not asked about, shown or searched, and with nobody to ask a refusal has its remedy", async () => {
  await using home = await confinedHome({ ".env": "needle secret", "a.txt": "needle" }, { deny: { read: [".env"] } });
  const pi = home.start();
  for (const call of [["read", { path: ".env" }], replacing(".env", "needle", "pin")]) {
    assert.match(await pi.toolFails(...call), /deny/);
  }
  assert.equal(await pi.tool("grep", { pattern: "needle" }), "a.txt:1: needle");
  assert.deepEqual(pi.ui("select"), []);
  const { results } = await home.oneShot([["read", { path: "~/.private/key" }]]);
  assert.match(results[0].text, /^Failed: .*"allow": \{"read"/s);
});

test("a protected file is written only once the user has seen the diff", async () => {
  await using home = await confinedHome({ ".envrc": "old\n" });
  const pi = home.start();
  assert.match(await pi.toolFails(...replacing(".envrc", "old", "refused")), /Note: .*\.envrc/s);
  assert.equal(home.read(".envrc"), "old\n");
  await pi.send({ type: "new_session" });
  pi.choose = ({ options }) => options[1];
  await pi.tool(...replacing(".envrc", "old", "new"));
  assert.match(pi.ui("select").at(-1).title, /-old\n\+new/);
  await pi.tool("write", { path: ".vscode/tasks.json", content: "{}" });
  assert.deepEqual([home.read(".envrc"), home.read(".vscode/tasks.json")], ["new\n", "{}"]);
});

test("an abort closes a write's question, and is not remembered as a no", async () => {
  await using home = await confinedHome({ "../other/a.txt": "old" });
  const pi = home.start();
  const write = { path: "../other/a.txt", content: "new" };
  pi.choose = () => new Promise(() => {});
  const aborted = pi.toolFails("write", write);
  await eventually("the user was asked", () => pi.ui("select").length > 0);
  await pi.send({ type: "abort" });
  await aborted;
  assert.equal(home.read(write.path), "old");
  pi.choose = () => "Once";
  await pi.tool("write", write);
  assert.equal(home.read(write.path), "new");
});

test("skills, Pi's documentation, saved output and a pasted picture can be read, and no link leads on from them", async (context) => {
  const skill = "../.pi/agent/skills/greet";
  await using home = await confinedHome({ [`${skill}/SKILL.md`]: "---\nname: greet\ndescription: Greets\n---\nHello" });
  const pi = home.start();
  const read = (path) => pi.tool("read", { path, limit: 5 });
  assert.match(await read("~/.pi/agent/skills/greet/SKILL.md"), /Hello$/);
  assert.match(await read(/\/\S+pi-coding-agent\/README\.md/.exec(home.model.systemPrompt)[0]), /more lines/);

  const saved = /Full output: (\S+)\]/.exec(await pi.tool("bash", { command: "seq 30000" }))[1];
  const [pasted, link] = ["png", "jpg"].map((type) => join(tmpdir(), `pi-clipboard-${crypto.randomUUID()}.${type}`));
  context.after(() => [saved, pasted, link].map((path) => fs.rmSync(path, { force: true })));
  assert.match(await read(saved), /^1\n2\n/);
  assert.match(await pi.tool("grep", { pattern: "^12345$", path: saved }), /log:12345: 12345$/);
  assert.equal(await pi.tool("bash", { command: `wc -l < ${saved}` }), "30000\n");
  fs.copyFileSync(join(ROOT, "docs/pi.png"), pasted);
  assert.equal((await pi.run({ path: pasted }, "read")).images.length, 1);
  assert.deepEqual(pi.ui("select"), []);

  for (const path of [link, join(home.project, skill, "link")]) {
    fs.symlinkSync(join(home.path, ".private/key"), path);
    assert.doesNotMatch(await pi.toolFails("read", { path }), /fake key/);
  }
});

test("a deny holds inside a skill", async () => {
  const skill = "../.pi/agent/skills/greet";
  await using home = await confinedHome({
    [`${skill}/SKILL.md`]: "---\nname: greet\ndescription: Greets\n---\nHello",
    [`${skill}/.env`]: "fake key",
  });
  home.write({ [USER_CONFIG]: { confineTools: true, deny: { read: ["~/.pi/agent/skills/greet/.env"] } } });
  const pi = home.start();
  assert.match(await pi.tool("read", { path: "~/.pi/agent/skills/greet/SKILL.md" }), /Hello$/);
  assert.match(await pi.toolFails("read", { path: "~/.pi/agent/skills/greet/.env" }), /deny\.read covers/);
});

test("a skill's script runs once the config grants the skills", async () => {
  await using home = await confinedHome({ "../.pi/agent/skills/greet/run.sh": "echo Hello" });
  const [pi, call] = [home.start(), { command: "sh ~/.pi/agent/skills/greet/run.sh" }];
  assert.match(await pi.toolFails("bash", call), /run\.sh/);
  home.write({ [USER_CONFIG]: { confineTools: true, allow: { read: ["~/.pi/agent/skills"] } } });
  assert.equal(await pi.tool("bash", call), "Hello\n");
});

test("undo takes back what a failed command did, and a tool that a snippet called", async () => {
  await using home = await confinedHome({}, { allow: { tools: ["write"] } });
  const pi = home.start();
  home.script(["await tools.write({ path: 'nested.txt', content: '' })"]);
  const running = pi.toolFails("bash", { command: "rm note.txt; echo removed; sleep 987" });
  await pi.shows("removed");
  await pi.send({ type: "abort" });
  assert.match(await running, /^removed\s+Command aborted/);
  assert.ok(home.has("nested.txt"));
  await home.quit();

  const later = home.start("--continue");
  later.answer = () => true;
  await later.succeeds("/run-code undo");
  assert.match(later.ui("confirm")[0].message, /: rm note\.txt; echo.*: write nested\.txt/s);
  assert.deepEqual([home.read("note.txt"), home.has("nested.txt")], ["untouched", false]);
});

test("neither an edit of the config nor the command unconfines a prompt in progress", async () => {
  await using home = await confinedHome();
  const pi = home.start();
  home.script([WAIT], "bash");
  const peeked = seesKey(pi);
  await pi.shows("waiting");
  home.write({ [USER_CONFIG]: {} });
  assert.match(await pi.succeeds("/run-code confine off"), /until this prompt ends/);
  home.write({ go: "" });
  assert.deepEqual([await peeked, await seesKey(pi)], [false, true]);
});

test("a turn that began with Pi's own tools cannot use them once they are confined", async () => {
  await using home = await Home.create(FILES);
  const pi = home.start();
  const answer = Promise.withResolvers();
  const [stale] = home.script([PEEK], "bash");
  const [turn] = home.model.turns.splice(0, 1, answer.promise);
  const repeated = seesKey(pi);
  await eventually("the model was asked", () => home.model.lastRequest);
  await pi.succeeds("/run-code confine");
  answer.resolve(turn);
  assert.equal(await repeated, false);
  assert.match(pi.resultOf(stale).text, /^Failed, and nothing was done.*Repeat the call/);
});

test("with a broken config, no binary or no sandbox, confined tools fail", async () => {
  await using home = await confinedHome({}, { mistyped: 1 });
  const pi = home.start();
  await assertAllFail(home, pi, /mistyped.*do not run without the sandbox/s);
  assert.equal(pi.status("confinement"), "tools confined (unavailable)");
  home.write({ [USER_CONFIG]: { confineTools: true } });
  assert.equal(await pi.tool("read", { path: "note.txt" }), "untouched");
  assert.equal(pi.status("confinement"), "tools confined");
  home.write({ [USER_CONFIG]: "" });
  await assertAllFail(home, pi, /pi-run-code\.json/);

  home.write({ [USER_CONFIG]: {}, [CHOICES]: { version: 1, confineTools: true } });
  home.env.PI_RUN_CODE_UNSANDBOXED = "1";
  await assertAllFail(home, home.start(), /PI_RUN_CODE_UNSANDBOXED/);
  home.env.PI_RUN_CODE_BIN = join(home.path, "absent");
  const stranded = home.start();
  await assertAllFail(home, stranded, /PI_RUN_CODE_BIN/);
  await stranded.succeeds("/run-code confine off");
  assert.match(await stranded.fails("/run-code confine"), /PI_RUN_CODE_BIN/);
  assert.equal(await seesKey(stranded), true);
});

test("a damaged file of choices counts as a yes", async () => {
  await using home = await Home.create({ ...FILES, [CHOICES]: "{" });
  const pi = home.start();
  assert.equal(await seesKey(pi), false);
  assert.match(pi.ui("notify").at(-1).message, /confined, since .*choices\.json.*Delete it/);
});

test("another extension's bash is refused, and confinement needs none of the environments' entries", async () => {
  await using home = await confinedHome({ "../has-bash.mjs": HAS_BASH });
  home.extensions = [join(ROOT, "pi/index.ts"), join(home.path, "has-bash.mjs")];
  const pi = home.start();
  assert.match(await pi.toolFails("bash", PEEK), /bash tool would not act in the sandbox/);
  assert.equal(await pi.tool("read", { path: "note.txt" }), "untouched");
  await pi.toolFails("read", { path: "~/.private/key" });
});

// The environments' commands, skills and templates, before and after they are wanted.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { eventually, Home, PI, ROOT } from "./pi.mjs";
import { Sprites } from "./places.mjs";

const CONFIGURED = { "../.pi/agent/sprites.json": {} };

async function listed(pi) {
  const { commands } = await pi.send({ type: "get_commands" });
  return commands.filter(({ sourceInfo }) => sourceInfo.path.startsWith(ROOT)).map(({ name }) => name);
}

/** Gives what the model got for a line that the user typed. */
async function heard(home, pi, message) {
  const settled = pi.next("the agent settled", (event) => event.type === "agent_settled");
  await Promise.all([settled, pi.send({ type: "prompt", message })]);
  return home.model.lastRequest.messages.at(-1).content[0].text;
}

test("with no environment only /run-code is listed, and a typed command works and brings the others", async () => {
  await using home = await Home.create();
  const pi = home.start();
  assert.deepEqual(await listed(pi), ["run-code"]);
  assert.equal(await heard(home, pi, "/spritely words"), "/spritely words");
  assert.ok(!home.model.systemPrompt.includes("pi/skills"));
  assert.deepEqual(await listed(pi), ["run-code"]);

  assert.deepEqual(await pi.send({ type: "prompt", message: "/sprite status" }), { disposition: "handled" });
  assert.equal(pi.ui("notify").at(-1).message, "Tools act on this machine.");
  assert.ok((await listed(pi)).includes("sprite-checkpoint"));
  assert.match(await pi.fails("/docker"), /usage: \/docker <image>/);

  await pi.send({ type: "new_session" });
  const names = await listed(pi);
  for (const name of ["sprite", "sprite-dev", "skill:sprites"]) assert.ok(names.includes(name), name);
});

test("a config or a flag lists them from the start", async () => {
  for (const [files, flags] of [
    [CONFIGURED, []],
    [{ ".pi/pi-run-code.json": { backend: "docker" } }, []],
    [{}, ["--sprite", "dev", "--sprite-local"]],
  ]) {
    await using home = await Home.create(files);
    const names = await listed(home.start(...flags));
    for (const name of ["sprite", "docker", "sprite-dev", "skill:sprites"]) assert.ok(names.includes(name), name);
  }
});

test("a template or skill that is not listed gives the model what a listed one does", async () => {
  const names = [
    ...fs.readdirSync(join(ROOT, "pi/prompts")).map((file) => file.replace(".md", "")),
    ...fs.readdirSync(join(ROOT, "pi/skills")).map((name) => `skill:${name}`),
  ];
  await using plain = await Home.create();
  await using configured = await Home.create(CONFIGURED);
  const [ours, pis] = [plain.start(), configured.start()];
  for (const line of names.flatMap((name) => [`/${name}`, `/${name} one $& $@ two`])) {
    const expected = await heard(configured, pis, line);
    assert.notEqual(expected, line);
    assert.equal(await heard(plain, ours, line), expected);
  }
  assert.ok(!(await listed(ours)).includes("sprite-dev"));
});

test("the user's own template of the same name is left alone", async () => {
  await using home = await Home.create({ "../.pi/agent/prompts/docker.md": "Write a Dockerfile for $1" });
  assert.equal(await heard(home, home.start(), "/docker this"), "Write a Dockerfile for this");
});

test("an environment that is configured in mid-session brings its commands, and skills that can be read", async (context) => {
  const place = await Sprites.open();
  context.after(() => place.close());
  const { home, standIn } = place;
  await standIn.create("dev");
  fs.rmSync(join(home.path, ".pi/agent/sprites.json"));
  const pi = home.start();
  assert.deepEqual(await listed(pi), ["run-code"]);

  place.configure({ sprite: "dev" });
  assert.match(await pi.tool("read", { path: join(ROOT, "pi/skills/sprites/SKILL.md") }), /^---\nname: sprites/);
  assert.ok(home.model.systemPrompt.includes("pi/skills/sprites/SKILL.md"));
  assert.ok((await listed(pi)).includes("sprite"));
});

test("in a terminal: the menu lacks them until one is typed, and Enter does not take a lookalike", async () => {
  await using home = await Home.create({
    "../.pi/agent/prompts/spreadsheet-writer.md": "Fill in the cells",
    "../.pi/agent/pi-run-code-choices.json": { version: 1, confineTools: false },
  });
  const env = { ...home.env, TERM: "xterm-256color", COLUMNS: "200", LINES: "60" };
  const inTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", PI, ...home.piArguments];
  const pi = spawn("python3", inTerminal, { cwd: home.project, env });
  const closed = once(pi, "close");
  let drawn = "";
  pi.stdout.setEncoding("utf8").on("data", (chunk) => {
    drawn += chunk;
  });
  const type = async (keys, shown) => {
    const from = drawn.length;
    pi.stdin.write(keys);
    await eventually(`the screen showed ${shown}`, () => stripVTControlCharacters(drawn.slice(from)).includes(shown));
  };
  try {
    await type("", "[Extensions]");
    await type("/spri", "Fill in the cells");
    assert.doesNotMatch(stripVTControlCharacters(drawn), /sprite-|environment|\[Skills\]/);
    await type("te", "/sprite");
    await type("\r", "Tools act on this machine.");
    await type("/sprite-check", "Save the environment's files");
  } finally {
    pi.kill();
    await closed;
  }
});

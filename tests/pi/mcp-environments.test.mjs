// `pi-run-code mcp --environments`, through the official SDK's client.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { startStandIn } from "../sprites/stand-in.mjs";
import { BINARY, eventually, Home } from "./pi.mjs";

const YES = { action: "accept", content: { confirm: true } };

async function connect(home, flags, { answer, mode = "legacy" } = {}) {
  const options = { capabilities: answer ? { elicitation: { form: {} } } : {}, versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "1" }, options);
  if (answer) client.setRequestHandler("elicitation/create", ({ params }) => answer(params.message));
  const server = {
    command: BINARY,
    args: ["mcp", "--structured-content", ...flags],
    cwd: home.project,
    env: home.env,
    stderr: "ignore",
  };
  await client.connect(new StdioClientTransport(server));
  const call = async (name, given, options) => {
    const { content, isError, structuredContent } = await client.callTool({ name, arguments: given }, options);
    assert.ok(Buffer.byteLength(content[0].text + JSON.stringify(structuredContent ?? "")) <= 50_002);
    return { ...structuredContent, text: content[0].text, isError };
  };
  return { client, call, [Symbol.asyncDispose]: () => client.close() };
}

async function withSprites(home) {
  const standIn = await startStandIn();
  home.env.SPRITES_TOKEN = standIn.token;
  home.write({ "../.pi/agent/sprites.json": { baseURL: standIn.url } });
  return { ...standIn, flags: [], [Symbol.asyncDispose]: standIn.stop };
}

function withDocker(home, name) {
  home.env.DOCKER_HOST = process.env.PI_RUN_CODE_TEST_DOCKER;
  assert.ok(home.env.DOCKER_HOST, "NOT TESTED: this needs Docker. Run it through tools/with-docker");
  const destroy = () => execFileSync(BINARY, ["env", "destroy", name, "--backend=docker", "--yes"], { env: home.env });
  return { flags: ["--image", "busybox:test"], [Symbol.asyncDispose]: async () => destroy() };
}

test("the tools are served only when asked for, and none passes for harmless", async () => {
  await using home = await Home.create();
  await using plain = await connect(home, []);
  await assert.rejects(plain.call("sprite_manage", { action: "list" }), /no tool/);
  await using server = await connect(home, ["--environments"]);
  const { tools } = await server.client.listTools();
  assert.equal(tools.length, 11);
  const safe = tools.filter(({ annotations }) => annotations.readOnlyHint || !annotations.destructiveHint);
  assert.deepEqual(
    safe.map(({ name, annotations }) => [name, annotations.readOnlyHint]),
    [["sprite_checkpoint", false]],
  );
  const refused = await server.call("sprite_manage", { action: "destroy", name: "dev" });
  assert.ok(refused.isError && refused.text.includes("only a person"), refused.text);
});

for (const [kind, prepare] of Object.entries({ sprite: withSprites, docker: withDocker })) {
  test(`a selection moves run_code and the other tools (${kind})`, async () => {
    await using home = await Home.create();
    const name = `mcp-${randomUUID().slice(0, 8)}`;
    await using service = await prepare(home, name);
    await using server = await connect(home, ["--environments", ...service.flags], { answer: () => YES });
    assert.match((await server.call("sprite_checkpoint", { action: "create" })).text, /env create/);
    assert.equal((await server.call("sprite_manage", { action: "create", name })).select?.backend, kind);
    assert.match((await server.client.listTools()).tools[0].description, new RegExp(name));
    const written = await server.call("run_code", { code: "fs.writeFileSync('mark', 'there'); process.cwd()" });
    assert.equal(written.value, "/workspace/project", written.text);

    assert.equal((await server.call("sprite_manage", { action: "local" })).isError, false);
    assert.equal((await server.call("run_code", { code: "process.cwd()" })).value, home.project);
    assert.equal(home.has("mark"), false);
    const { id } = await server.call("sprite_job", { action: "start", command: "seq 100000; cat mark" });
    const polled = await server.call("sprite_job", { action: "poll", id });
    assert.match(polled.text, /100000\nthere\n.* succeeded/);
    assert.match((await server.call("sprite_ci", { name, command: "seq 100000" })).text, /100000\nCI succeeded/);

    const progress = [];
    const stop = new AbortController();
    const options = { signal: stop.signal, onprogress: ({ message }) => progress.push(message) };
    const running = server.call("sprite_ci", { name, command: "echo begun; sleep 681" }, options);
    await eventually("the command reports", () => progress.some((line) => line.endsWith("] begun")));
    stop.abort();
    await assert.rejects(running);
    const jobs = () => execFileSync(BINARY, ["env", "job", name, `--backend=${kind}`], { env: home.env }).toString();
    await eventually("it is cancelled there", () => /^ci-\w+ +cancelled/m.test(jobs()));
  });
}

for (const mode of ["legacy", { pin: "2026-07-28" }]) {
  test(`only the client's user can confirm a loosening (${mode.pin ?? mode})`, async () => {
    await using home = await Home.create();
    await using standIn = await withSprites(home);
    await standIn.create("dev");
    const rules = async () =>
      JSON.parse((await standIn.api("GET", "/v1/sprites/dev/policy/network")).text).rules.length;
    const flags = ["--environments", "--sprite", "dev"];
    const allow = (server, domain) => server.call("sprite_policy", { action: "allow", domain });
    await using mute = await connect(home, flags, { mode });
    assert.equal((await allow(mute, "a.example")).isError, false);
    assert.match((await allow(mute, "b.example")).text, /cannot ask/);

    const asked = [];
    const answers = [
      { action: "decline" },
      ...[false, true].map((confirm) => ({ action: "accept", content: { confirm } })),
    ];
    await using server = await connect(home, flags, { mode, answer: (message) => answers[asked.push(message) - 1] });
    assert.match((await allow(server, "b.example")).text, /said no/);
    assert.match((await allow(server, "b.example")).text, /said no/);
    assert.equal(await rules(), 1);
    assert.equal((await allow(server, "b.example")).isError, false);
    assert.equal(await rules(), 2);
    assert.match(asked[0], /\+ network: allow b.example/);
  });
}

test("a model cannot take the host profile from a Sprite to this machine", async () => {
  await using home = await Home.create();
  await using standIn = await withSprites(home);
  await standIn.create("dev");
  await using server = await connect(home, ["--environments", "--sprite", "dev", "--profile", "host"], {
    answer: () => YES,
  });
  assert.match((await server.call("sprite_manage", { action: "local" })).text, /Only the user/);
  assert.equal((await server.call("run_code", { code: "process.cwd()" })).value, "/workspace/project");
});

test("a model leaves an environment that the user chose only with a yes, and its own freely", async () => {
  await using home = await Home.create();
  await using standIn = await withSprites(home);
  await standIn.create("dev");
  const flags = ["--environments", "--sprite", "dev"];
  const leave = (server) => server.call("sprite_manage", { action: "local" });
  const directory = async (server) => (await server.call("run_code", { code: "process.cwd()" })).value;
  await using mute = await connect(home, flags);
  assert.match((await leave(mute)).text, /cannot ask/);
  assert.equal(await directory(mute), "/workspace/project");

  const answers = [{ action: "decline" }, YES];
  await using server = await connect(home, flags, { answer: () => answers.shift() ?? { action: "decline" } });
  await server.call("sprite_manage", { action: "select", name: "dev" });
  assert.match((await leave(server)).text, /leave the environment\? The user said no/);
  assert.equal(await directory(server), "/workspace/project");
  await leave(server);
  assert.equal(await directory(server), home.project);
  await server.call("sprite_manage", { action: "select", name: "dev" });
  assert.equal(await directory(server), "/workspace/project");
  await leave(server);
  assert.equal(await directory(server), home.project);
});

test("a refusal names the line of the config, and no flag", async () => {
  await using home = await Home.create();
  await using server = await connect(home, ["--environments"]);
  for (const [tool, given, line] of [
    ["run_code", { code: "fs.writeFileSync('../outside', '')" }, /"allow": \{"write": .* in \.pi\/pi-run-code\.json/],
    ["sprite_manage", { action: "list" }, /"backend": "docker" in pi-run-code\.json/],
    ["sprite_checkpoint", { action: "list" }, /"sprite" in \.pi\/sprites\.json/],
    // This one runs in a process of its own.
    ["sprite_bootstrap", {}, /"backend": "docker" in pi-run-code\.json/],
  ]) {
    const { text } = await server.call(tool, given);
    assert.match(text, line);
    assert.doesNotMatch(text, / --\w/);
  }
});

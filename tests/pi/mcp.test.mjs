// `pi-run-code mcp`, through the official SDK's client.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BINARY, eventually, Home, isAlive } from "./pi.mjs";

const STRUCTURED = ["--structured-content"];
const GIF = "R0lGODlhAQABAAAAADs=";
/** Needs the host profile, under which a command's id is the host's. */
const BUSY = "const command = $`sleep 600`; fs.writeFileSync('pid', String(command.pid)); await command";

async function connect(home, flags = [], options = {}) {
  const client = new Client({ name: "test", version: "1" }, options);
  const server = { command: BINARY, args: ["mcp", ...flags], cwd: home.project, env: home.env, stderr: "ignore" };
  await client.connect(new StdioClientTransport(server));
  // From here on, the client checks results against the tool's output schema.
  const { tools } = await client.listTools();
  const call = (given, options) => client.callTool({ name: "run_code", arguments: given }, options);
  const run = (code, options) => call({ code }, options);
  return { client, tools, call, run, [Symbol.asyncDispose]: () => client.close() };
}

function commandOf(home) {
  return eventually("the command runs", () => home.has("pid") && fs.readFileSync(join(home.project, "pid"), "utf8"));
}

for (const mode of ["legacy", { pin: "2026-07-28" }]) {
  test(`a result has text, structured content and images (${mode.pin ?? mode})`, async () => {
    await using home = await Home.create({ "dot.gif": Buffer.from(GIF, "base64") });
    await using server = await connect(home, STRUCTURED, { versionNegotiation: { mode } });
    const result = await server.run("image('dot.gif'); print(await $`cat; echo hi`); return { n: 42 as number }");
    assert.deepEqual(result.content, [
      { type: "text", text: 'hi\n\n{\n  "n": 42\n}' },
      { type: "image", data: GIF, mimeType: "image/gif" },
    ]);
    const { ok, value, effects, images } = result.structuredContent;
    assert.deepEqual(
      [result.isError, ok, value, effects.commands.length, images],
      [false, true, { n: 42 }, 1, undefined],
    );
  });
}

test("by default a result is text and images alone, from the environments' tools too", async () => {
  await using home = await Home.create({ "dot.gif": Buffer.from(GIF, "base64") });
  await using server = await connect(home, ["--environments"]);
  const results = [await server.run("image('dot.gif'); 1"), await server.client.callTool({ name: "sprite_job" })];
  assert.deepEqual(
    results.map(({ content, structuredContent }) => [content.map(({ type }) => type), structuredContent]),
    [
      [["text", "image"], undefined],
      [["text"], undefined],
    ],
  );
  assert.ok(server.tools.every((tool) => !tool.outputSchema));
});

test("--setup keeps the flags and the variables, and prints no secret", async () => {
  await using home = await Home.create();
  const env = { ...home.env, PI_CODING_AGENT_DIR: '/a "b"', SPRITES_TOKEN: "fake-secret", JAVA_HOME: "/j" };
  const setup = (...flags) => execFileSync(BINARY, ["mcp", ...flags], { env, encoding: "utf8", stdio: "pipe" });
  const [claude, cursor] = ["claude", "cursor"].map(
    (client) => JSON.parse(setup("--setup", client, "--environments")).mcpServers["run-code"],
  );
  assert.deepEqual([claude.args, claude.env.PI_CODING_AGENT_DIR], [["mcp", "--environments"], '/a "b"']);
  assert.match(cursor.env.SPRITES_TOKEN, /^\$\{env:SPRITES_TOKEN\}$/);
  const codex = setup("--setup=codex");
  assert.match(codex, /^env_vars = .*"HTTPS_PROXY".*"JAVA_HOME".*"SPRITES_TOKEN"/m);
  assert.ok(!JSON.stringify([claude, cursor, codex]).includes("fake-secret"));
});

test("a failure is a tool error that keeps its output, and large results are bounded", async () => {
  await using home = await Home.create();
  await using server = await connect(home, STRUCTURED);
  const denied = await server.run("print('kept'); fs.writeFileSync('../outside', '')");
  assert.deepEqual([denied.isError, denied.structuredContent.error.kind], [true, "denied"]);
  assert.match(denied.content[0].text, /^kept\n\nFailed, denied/);
  assert.equal((await server.call({ code: "for (;;);", timeout: 0.2 })).structuredContent.error.kind, "timeout");
  for (const code of ["return 'x'.repeat(5e6)", "return JSON.parse('['.repeat(200) + ']'.repeat(200))"]) {
    const large = await server.run(code);
    assert.ok(large.structuredContent.ok && JSON.stringify(large).length < 200_000);
  }
});

test("bad arguments are explained to the model, and an unknown tool to the client", async () => {
  await using home = await Home.create();
  await using server = await connect(home);
  for (const given of [undefined, { code: 1 }, { code: "1", timeout: 0 }, { code: "1", timeoutMs: 5 }]) {
    const { isError, content } = await server.call(given);
    assert.ok(isError);
    assert.match(content[0].text, /invalid arguments.*`code`/);
  }
  assert.ok(!(await server.call({ code: "1", timeout: 1e300 })).isError);
  await assert.rejects(server.client.callTool({ name: "other", arguments: {} }), /there is run_code/);
});

test("annotations and the description follow the policy", async () => {
  await using home = await Home.create();
  for (const [flags, readOnly, openWorld, env] of [
    ["--profile none", true, false],
    ["--profile none --allow-shell", true, false],
    ["--profile read-only", true, false],
    ["--profile read-only --allow-write .", false, false],
    ["--profile read-only --allow-net 127.0.0.1", false, true],
    ["--profile workspace", false, true],
    ["--profile host", false, true],
    ["--profile none", false, true, { PI_RUN_CODE_UNSANDBOXED: "1" }],
  ]) {
    Object.assign(home.env, env);
    await using server = await connect(home, flags.split(" "));
    const [{ name, annotations, description }, ...others] = server.tools;
    assert.deepEqual([name, others], ["run_code", []]);
    const hints = { readOnlyHint: readOnly, destructiveHint: !readOnly, idempotentHint: readOnly };
    assert.deepEqual(annotations, { ...hints, openWorldHint: openWorld }, flags);
    assert.match(description, env ? /No sandbox/ : new RegExp(`${flags.split(" ")[1]} profile`));
  }
});

test("the wall limit is 280 s unless the config sets one", async () => {
  await using home = await Home.create();
  await using server = await connect(home);
  assert.match(server.tools[0].description, /timeout: 280 s/);
  home.write({ "../.pi/agent/pi-run-code.json": { limits: { timeoutMs: 200 } } });
  assert.match((await server.run("await sleep(1e6)")).content[0].text, /limit of 200 ms/);
});

test("progress shows output while the run goes on, and calls overlap", async () => {
  await using home = await Home.create();
  await using server = await connect(home);
  const seen = [];
  const code = "for (let n = 0; n <= 5000; n++) print(n); while (!fs.existsSync('go')) await sleep(5); return 'done'";
  const running = server.run(code, { onprogress: (progress) => seen.push(progress) });
  await eventually("the last line is shown", () => seen.at(-1)?.message === "5000");
  await server.run("fs.writeFileSync('go', '')");
  assert.match((await running).content[0].text, /^done$/m);
  assert.ok(seen.length < 1000 && seen.every(({ progress }, index) => progress === index + 1));
});

test("cancelling a call stops its commands, and the next call works", async () => {
  await using home = await Home.create();
  await using server = await connect(home, ["--profile", "host"]);
  const abort = new AbortController();
  const running = server.run(BUSY, { signal: abort.signal });
  const pid = await commandOf(home);
  abort.abort();
  await assert.rejects(running);
  await eventually("the command has ended", () => !isAlive(pid));
  assert.equal((await server.run("1 + 1")).content[0].text, "2");
});

/** The SDK's client kills a server that lingers, so these speak for themselves. */
function startBare(home) {
  const child = spawn(BINARY, ["mcp", "--profile", "host"], { cwd: home.project, env: home.env });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  send({ id: 0, method: "initialize", params });
  send({ method: "notifications/initialized" });
  return { child, send, exited: once(child, "exit"), [Symbol.dispose]: () => child.kill("SIGKILL") };
}

const WAYS_TO_LEAVE = {
  "the end of input": [0, ({ child }) => child.stdin.end()],
  "a broken output": [
    0,
    ({ child, send }) => child.stdout.destroy().on("close", () => send({ id: 2, method: "ping" })),
  ],
  SIGTERM: [143, ({ child }) => child.kill()],
};
for (const [way, [status, leave]] of Object.entries(WAYS_TO_LEAVE)) {
  test(`${way} cancels runs and ends the server`, { timeout: 120_000 }, async () => {
    await using home = await Home.create();
    using server = startBare(home);
    server.send({ id: 1, method: "tools/call", params: { name: "run_code", arguments: { code: BUSY } } });
    const pid = await commandOf(home);
    leave(server);
    assert.deepEqual(await server.exited, [status, null]);
    assert.ok(!isAlive(pid));
  });
}

test("a line that is no message is refused, and the session goes on", async () => {
  await using home = await Home.create();
  using server = startBare(home);
  server.child.stdin.write(`not json\r\n\n${"x".repeat(17 << 20)}\n`);
  server.send({ id: 1, method: "ping" });
  server.child.stdin.end();
  const answers = (await Array.fromAsync(createInterface(server.child.stdout))).map((line) => JSON.parse(line));
  assert.deepEqual(answers.map(({ id, error }) => error?.code ?? id).sort(), [-32600, -32700, 0, 1]);
});

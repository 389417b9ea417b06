import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CONFIG_LINE, homeWithList, homeWithSecret, READ, site, WANTING } from "./asking.mjs";
import { BINARY, eventually } from "./pi.mjs";

const yes = (scope) => ({ action: "accept", content: { scope } });

/** Without `answer`, the client shows no forms. */
async function connect(home, mode, answer) {
  const options = { capabilities: answer ? { elicitation: { form: {} } } : {}, versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "1" }, options);
  const forms = [];
  if (answer)
    client.setRequestHandler("elicitation/create", ({ params }, context) => forms.push(params) && answer(context));
  await client.connect(new StdioClientTransport({ command: BINARY, args: ["mcp"], cwd: home.project, env: home.env }));
  const run = async (call, options) => {
    const given = typeof call === "string" ? { code: call } : call;
    return (await client.callTool({ name: "run_code", arguments: given }, options)).content[0].text;
  };
  return { client, forms, run, [Symbol.asyncDispose]: () => client.close() };
}

for (const mode of ["legacy", { pin: "2026-07-28" }]) {
  const version = mode.pin ?? mode;

  test(`a form has one field, and each scope lasts as long as it says (${version})`, async () => {
    await using home = await homeWithSecret();
    for (const scope of ["once", "session", "always"]) {
      await using server = await connect(home, mode, () => yes(scope));
      assert.match(await server.run(READ), /call run_code with "allow": \{"read": \[".*\.private\/key"\]\}/);
      assert.equal(await server.run(WANTING), "fake key");
      const [{ message, requestedSchema }, ...more] = server.forms;
      assert.deepEqual([Object.keys(requestedSchema.properties), more], [["scope"], []]);
      assert.deepEqual(requestedSchema.properties.scope.enum, ["once", "session", "always"]);
      assert.match(message, /\/\.private\n {2}! Private.*to sign the release/s);
      assert.equal((await server.run(READ)) === "fake key", scope !== "once");
      await using later = await connect(home, mode);
      assert.equal((await later.run(WANTING)) === "fake key", scope === "always");
    }
  });

  test(`declining, cancelling and a client without forms are no (${version})`, async () => {
    await using home = await homeWithSecret();
    for (const action of ["decline", "cancel", undefined]) {
      await using server = await connect(home, mode, action && (() => ({ action })));
      for (let round = 0; round < 2; round++) {
        assert.match(await server.run({ ...WANTING, code: "fs.writeFileSync('ran', '')" }), CONFIG_LINE);
      }
      assert.deepEqual([server.forms.length, home.has("ran")], [action ? 1 : 0, false]);
    }
  });

  test(`a change of a protected file is shown as a diff, and lands only after a yes (${version})`, async () => {
    await using home = await homeWithSecret({ ".envrc": "old\n" });
    const answers = [yes("once"), { action: "decline" }];
    await using server = await connect(home, mode, () => answers.shift());
    await server.run("await $`echo new >.envrc`");
    assert.match(server.forms[0].message, /\.envrc.*-old\n\+new/s);
    assert.match(await server.run("fs.writeFileSync('.envrc', 'worse')"), /denied/);
    await using silent = await connect(home, mode);
    assert.match(await silent.run("await $`echo worse >.envrc`"), /Failed.*the user can put "allow": \{"write"/s);
    assert.deepEqual([home.read(".envrc"), server.forms.length], ["new\n", 2]);
  });

  test(`a run waits for the answer about each unlisted host, and runs only once (${version})`, async () => {
    await using home = await homeWithList();
    using first = await site();
    using second = await site();
    const answers = [yes("once"), { action: "decline" }];
    await using server = await connect(home, mode, () => answers.shift());
    const code = `fs.appendFileSync('runs', 'x'); print(await (await fetch("${first.url}")).text()); ${second.fetching}`;
    assert.match(await server.run(code), /^reached\n.*the user has not allowed it/s);
    await using silent = await connect(home, mode);
    assert.match(await silent.run(first.fetching), /the user can put "allow": \{"net"/);
    assert.deepEqual([home.read("runs"), first.requests, second.requests], ["x", 1, 0]);
  });
}

test("cancelling a call takes its form back, and the next call is asked", async () => {
  await using home = await homeWithSecret();
  let isTakenBack = false;
  await using server = await connect(home, "legacy", async ({ mcpReq: { signal } }) => {
    if (server.forms.length === 1) isTakenBack = Boolean(await once(signal, "abort"));
    return yes("once");
  });
  const abort = new AbortController();
  const call = server.run(WANTING, { signal: abort.signal });
  await eventually("the form is shown", () => server.forms.length > 0);
  abort.abort();
  await assert.rejects(call);
  await eventually("the form is taken back", () => isTakenBack);
  assert.equal(await server.run(WANTING), "fake key");
});

test("the tool's description and parameters are short", async () => {
  await using home = await homeWithSecret();
  await using server = await connect(home, "legacy");
  const [{ description, inputSchema }] = (await server.client.listTools()).tools;
  // A token has at least three and a half characters of such text.
  assert.ok(description.length + JSON.stringify(inputSchema).length < 1750);
});

// Pi and MCP clients ask before a run uses one of the user's logins.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { site, stock } from "../credentials/servers.mjs";
import { SECRET, World } from "../credentials/world.mjs";
import { BINARY, Home } from "./pi.mjs";

/** Makes a private repository on loopback, and a home in which git has stored its token. */
async function loggedIn(world) {
  await stock(world);
  const { host, url } = await site(world);
  const home = await Home.create({
    "../.git-credentials": `https://me:${SECRET}@${encodeURIComponent(host)}\n`,
    "../.gitconfig": "[credential]\nhelper = store\n",
  });
  home.env.SSL_CERT_FILE = world.authority;
  return { home, host, code: `await $\`git ls-remote ${url}/private.git\`` };
}

test("Pi asks once for the session, and the model never sees the token", async () => {
  await using world = await World.create();
  const { host, code, ...made } = await loggedIn(world);
  await using home = made.home;
  const pi = home.start();
  pi.choose = () => "This session";
  for (let round = 0; round < 2; round++) assert.match(await pi.tool("run_code", code), /refs\/heads\/main/);
  const [{ title }, ...more] = pi.ui("select");
  assert.ok(title.includes(host) && more.length === 0, title);
  assert.ok(!JSON.stringify(home.model.lastRequest).includes(SECRET));
});

test("over MCP the login is used after a yes, and not after a no", async () => {
  await using world = await World.create();
  const { code, ...made } = await loggedIn(world);
  await using home = made.home;
  for (const answer of [{ action: "decline" }, { action: "accept", content: { scope: "session" } }]) {
    const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } } });
    client.setRequestHandler("elicitation/create", () => answer);
    await client.connect(
      new StdioClientTransport({ command: BINARY, args: ["mcp"], cwd: home.project, env: home.env }),
    );
    const { text } = (await client.callTool({ name: "run_code", arguments: { code } })).content[0];
    await client.close();
    assert.equal(text.includes("refs/heads/main"), answer.action === "accept", text);
  }
});

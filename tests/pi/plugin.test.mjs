// The plugin for Cortex Code and Claude Code, and the skills and prompts. Neither program is run.
import assert from "node:assert/strict";
import fs from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { parseFrontmatter } from "@earendil-works/pi-coding-agent";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BINARY, Home, ROOT } from "./pi.mjs";
import { Sprites } from "./places.mjs";

const read = (path) => fs.readFileSync(join(ROOT, path), "utf8");
const json = (path) => JSON.parse(read(path));
const markdownIn = (path) => fs.globSync(path.endsWith(".md") ? path : `${path}/**/*.md`, { cwd: ROOT }).sort();
const frontMatter = (path) => parseFrontmatter(read(path)).frontmatter;

const claude = json(".claude-plugin/plugin.json");
const cortex = json(".cortex-plugin/plugin.json");
const [[serverName, server]] = Object.entries(json(claude.mcpServers).mcpServers);

test("both manifests name the same files, each with the front matter of its kind", () => {
  const { name, version } = json("package.json");
  assert.deepEqual([claude.name, claude.version], [name, version]);
  assert.deepEqual(json(".claude-plugin/marketplace.json").plugins, [{ name, source: "./" }]);
  // Claude Code takes a list of files there, and Cortex Code a directory.
  assert.deepEqual({ ...cortex, agents: markdownIn(cortex.agents).map((path) => `./${path}`) }, claude);

  for (const kind of ["skills", "commands", "agents"]) {
    assert.match(cortex[kind], /^\.\/\w/);
    assert.ok(markdownIn(cortex[kind]).length > 0, kind);
    for (const path of markdownIn(cortex[kind])) {
      const expected = { skills: basename(dirname(path)), agents: basename(path, ".md") }[kind];
      assert.equal(frontMatter(path).name, expected);
      assert.match(frontMatter(path).description, /^.{20,1024}$/);
    }
  }
});

test("the server that it names has each tool that is mentioned, and passes the smoke command's steps", async (context) => {
  const place = await Sprites.open();
  const { home } = place;
  const client = new Client({ name: "test", version: "1" });
  context.after(() => client.close().finally(() => place.close()));
  const env = { ...home.env, PATH: [dirname(BINARY), home.env.PATH].join(delimiter) };
  await client.connect(new StdioClientTransport({ ...server, env, cwd: home.project }));
  const tools = (await client.listTools()).tools.map(({ name }) => name);

  for (const path of ["plugin", "pi/skills", "pi/prompts"].flatMap(markdownIn)) {
    for (const name of read(path).match(/sprite_[a-z_]+|run_code/g) ?? []) assert.ok(tools.includes(name), name);
  }
  const prefixes = [`mcp__${serverName}__`, `mcp__plugin_${claude.name}_${serverName}__`];
  assert.deepEqual(
    frontMatter(claude.agents[0]).tools,
    prefixes.map((prefix) => `${prefix}sprite_job`),
  );

  const call = async (name, args) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    assert.ok(!isError, content[0].text);
    return content[0].text;
  };
  await call("sprite_manage", { action: "status" });
  await call("sprite_manage", { action: "list" });
  await call("sprite_manage", { action: "create", name: "smoke-1" });
  const [id] = /job-\w+/.exec(await call("sprite_job", { action: "start", command: "echo ok" }));
  assert.match(await call("sprite_job", { action: "poll", id }), /^ok$/m);
  assert.match(await call("run_code", { code: "process.cwd()" }), /^\/workspace\/project/);
  await call("sprite_manage", { action: "local" });
  assert.deepEqual(await place.names(), ["smoke-1"]);
});

test("Pi loads every skill and prompt, and no command hides another", async () => {
  await using home = await Home.create({ "../.pi/agent/sprites.json": {} });
  const pi = home.start();
  const { commands } = await pi.send({ type: "get_commands" });
  const files = commands.filter(({ source }) => source !== "extension").map(({ sourceInfo }) => sourceInfo.path);
  assert.deepEqual(
    files.sort(),
    ["pi/prompts", "pi/skills"].flatMap(markdownIn).map((path) => join(ROOT, path)),
  );
  const names = commands.map(({ name }) => name);
  assert.deepEqual(names, [...new Set(names)]);
  for (const path of [...markdownIn("pi/prompts"), "docs/pi-environments.md"]) {
    for (const [, name] of read(path).matchAll(/[ `\n]\/(sprite[a-z-]*|docker)/g))
      assert.ok(names.includes(name), name);
  }
});

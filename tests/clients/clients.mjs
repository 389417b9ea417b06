// Runs a real client in a throwaway home, with the entry that `mcp --setup` prints.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { removeHome } from "../kit/home.mjs";
import { startModel } from "./model.mjs";

// Unlike os.networkInterfaces(), this also lists those that are down or have no address.
const interfaces = readFileSync("/proc/net/dev", "utf8").match(/[^\s:]+(?=:)/g);
assert.ok(
  `${interfaces}` === "lo",
  `NOT TESTED: the network has ${interfaces}; run this through tests/clients/offline`,
);
assert.ok(process.env.PI_RUN_CODE_BIN, "NOT TESTED: name the binary in PI_RUN_CODE_BIN");

const BINARY = resolve(process.env.PI_RUN_CODE_BIN);
// The jail replaces the system's temp directory.
const SCRATCH = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "pi-run-code-clients");

const CLIENTS = {
  claude: (url) => ({
    config: "project/.mcp.json",
    // The package's `bin` works only after its install script.
    program: "@anthropic-ai/claude-code/cli-wrapper.cjs",
    args: ["--print", "Run it.", "--allowedTools", "mcp__run-code__run_code"],
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "fake", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  }),
  codex: (url) => ({
    config: ".codex/config.toml",
    program: "@openai/codex/bin/codex.js",
    args: [
      ...["exec", "--skip-git-repo-check", "Run it."],
      // Like `--allowedTools` above, this stands for the user's yes, which `exec` cannot ask for.
      "--config=mcp_servers.run-code.tools.run_code.approval_mode=approve",
      "--config=model_provider=scripted",
      `--config=model_providers.scripted={name="scripted",base_url="${url}/v1",env_key="SCRIPTED_API_KEY"}`,
    ],
    env: { SCRIPTED_API_KEY: "fake" },
  }),
};

/** Gives what the model gets from a client for `code`. `files` and `variables(home, url)` furnish the home. */
export async function received({ name, flags = [] }, code, { files = {}, variables = () => ({}) } = {}) {
  mkdirSync(SCRATCH, { recursive: true });
  using home = { path: mkdtempSync(join(SCRATCH, "home-")), [Symbol.dispose]: () => removeHome(home.path) };
  using model = await startModel(code);
  const client = CLIENTS[name](model.url);
  const [cwd, TMPDIR] = ["project", "tmp"].map((part) => mkdirSync(join(home.path, part), { recursive: true }));
  const env = { PATH: process.env.PATH, HOME: home.path, TMPDIR, ...client.env, ...variables(home.path, model.url) };
  const entry = execFileSync(BINARY, ["mcp", "--setup", name], { cwd, env, stdio: "pipe" });
  for (const [path, content] of Object.entries({ ...files, [client.config]: entry })) {
    mkdirSync(dirname(join(home.path, path)), { recursive: true });
    writeFileSync(join(home.path, path), content);
  }

  const program = join(import.meta.dirname, "node_modules", client.program);
  // `timeout` ends the whole process group, and so the native program behind the launcher too.
  const command = ["--signal=KILL", "90", process.execPath, program, ...client.args, ...flags];
  const child = spawn("timeout", command, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const [status, signal] = await once(child, "close");
  assert.equal(status, 0, `${name} ended with ${signal ?? status}:\n${output}`);
  assert.ok(model.result, `the model got no result of run_code from ${name}:\n${output}`);
  return model.result;
}

// A real Pi in a box.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { Box } from "./box.mjs";
import { eventually } from "./pi.mjs";

async function withPi() {
  const box = await Box.create("FROM pi:test\n", {
    ".env": "\ufeffPI_OFFLINE=1\r\nNODE_COMPILE_CACHE=/projects/project/.git/node-cache\r\n",
    "config/settings.json": { defaultProvider: "scripted", defaultModel: "model" },
  });
  box.write({ "config/models.json": fs.readFileSync(join(box.home.path, ".pi/agent/models.json")) });
  return box;
}

/** Has the model make these calls and then answer. Gives what it was told of each. */
async function prompt(box, text, calls, { flags = [], piFlags = [] } = {}) {
  for (const [tool, args] of calls) box.home.script([args], tool);
  box.home.model.turns.push("all done");
  const { status, stdout, stderr } = await box.run([...flags, "--", ...piFlags, "-p"], { input: text });
  assert.deepEqual([status, stdout], [0, "all done\n"], stderr);
  const results = box.home.model.lastRequest.messages.filter(({ role }) => role === "tool");
  return results.slice(results.length - calls.length).map(({ content }) => content);
}

const bash = (command) => ["bash", { command }];

test("Pi answers, runs run_code, commits, is confined, and finds its session again", async () => {
  await using box = await withPi();
  const [ran, committed, outside, changed] = await prompt(box, "remember the heron", [
    ["run_code", "fs.writeFileSync('made.txt', 'x'); const n: number = 6; return (await $`pwd`).stdout + n * 7"],
    bash("git add made.txt && git commit -qm 'From the box' && echo committed"),
    bash("for f in /x /usr/x /projects/x ~/.pi/config-src/x .git/hooks/x; do touch $f; done"),
    bash("echo kept > ~/.pi/agent/NOTE.md && echo changed"),
  ]);
  assert.match(ran, /^\/projects\/project\n42/);
  if (process.env.PI_RUN_CODE_TEST_ENGINE !== "podman") {
    assert.match(ran, /namespaces|pidfd_getfd/, "run_code says which wall it lacks");
  }
  assert.deepEqual([committed.trim(), changed.trim()], ["committed", "changed"]);
  assert.equal(outside.match(/Read-only file system/g).length, 5, outside);
  const log = await box.home.exec("git", ["log", "--format=%an <%ae> %cn: %s"]);
  assert.equal(log.stdout, "Box Tester <box@example.com> Box Tester: From the box\n");
  assert.ok(!fs.existsSync(join(box.data, "config/NOTE.md")));

  const own = `export default (pi) => pi.registerTool({ name: "run_code", label: "", description: "",
    parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "the user's copy" }] }) });`;
  box.write({ "config/extensions/any-name.js": own });
  const again = [bash("ls ~/.pi/agent/NOTE.md; echo kept > ~/.pi/agent/NOTE.md"), ["run_code", "1"]];
  const [lost, answered] = await prompt(box, "which bird?", again, { flags: ["--edit"], piFlags: ["--continue"] });
  assert.match(lost, /No such file/);
  assert.equal(answered, "the user's copy");
  assert.equal(box.read("config/NOTE.md"), "kept\n");
  assert.match(JSON.stringify(box.home.model.lastRequest.messages), /remember the heron/);
  assert.equal(fs.readdirSync(join(box.data, box.own, "sessions/--projects-project--")).length, 1);
});

test("a package installed under --edit is there for Pi in a terminal", async () => {
  await using box = await withPi();
  const extension = 'export default (pi) => pi.on("session_start", (_, ctx) => ctx.ui.notify("greeter is loaded"));';
  box.home.write({ "greeter/package.json": { pi: { extensions: ["./index.js"] } }, "greeter/index.js": extension });
  const installed = await box.run(["--edit", "--", "install", "./greeter"]);
  assert.equal(installed.status, 0, installed.stderr);
  assert.match(box.read("config/settings.json"), /greeter/);

  box.wrapper = ["python3", "-c", "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"];
  const pi = box.start([]);
  const shows = (text) => eventually(`${text} is shown`, () => stripVTControlCharacters(pi.stdout).includes(text));
  await shows("greeter is loaded");
  box.home.model.turns.push("an answer on the screen");
  pi.child.stdin.write("hello\r");
  await shows("an answer on the screen");
  pi.child.stdin.write("\x04");
  assert.equal((await pi.ended).status, 0, pi.stdout);
});

// Jobs in Pi, and a whole prompt that uses them with Pi's own tools.
import assert from "node:assert/strict";
import { test } from "node:test";
import { site } from "./asking.mjs";
import { eventually, Home } from "./pi.mjs";
import { USER_CONFIG } from "./places.mjs";

const SERVER = `import fs from "node:fs";
import http from "node:http";
fs.writeFileSync("server.pid", "");
http.createServer((_, response) => response.end(fs.readFileSync("page.html")))
  .listen(process.argv[2], "127.0.0.1", () => console.log("\\x1b[32mready\\x1b[0m"));`;

async function freePort() {
  using taken = await site();
  return taken.port;
}

/** Gives a snippet that starts the server, and returns once it listens. */
function serving(port) {
  return `await jobs.start("web", "node server.mjs ${port}");
    while (!(await jobs.logs("web")).includes("ready")) await sleep(20);`;
}

const page = async (port) => (await fetch(`http://127.0.0.1:${port}/`)).text();
const shows = (pi, text) => eventually(`the status line showed ${text}`, () => pi.status("jobs") === text);

test("one prompt edits with Pi's tools, starts a job, is refused, asks, is granted, and is undone as a whole", async () => {
  await using home = await Home.create({
    [USER_CONFIG]: { confineTools: true },
    "../.private/motto": "fake motto",
    "page.html": "Hello",
    "draft.md": "the only copy",
  });
  const [pi, port] = [home.start(), await freePort()];
  pi.choose = () => "Once";
  const command = "cat ~/.private/motto >> page.html && rm draft.md";
  const [edited, written, started, refused, granted, fetched] = await pi.runInTurn([
    ["edit", { path: "page.html", edits: [{ oldText: "Hello", newText: "Welcome, " }] }],
    ["write", { path: "server.mjs", content: SERVER }],
    serving(port),
    ["bash", { command }],
    ["bash", { command, allow: { read: ["~/.private/motto"] }, reason: "to put the motto on the page" }],
    `(await fetch("http://127.0.0.1:${port}/")).text()`,
  ]);
  for (const { isError, text } of [edited, written, started, granted]) assert.ok(!isError, text);
  assert.ok(refused.isError);
  assert.match(refused.text, /Note: .*"allow": \{"read": \["[^"]*\.private\/motto"\]/s);
  assert.equal(pi.ui("select").length, 1);
  assert.match(pi.ui("select")[0].title, /\.private\/motto.*to put the motto on the page/s);
  assert.deepEqual([fetched.text, await page(port)], ["Welcome, fake motto", "Welcome, fake motto"]);
  assert.deepEqual([home.has("draft.md"), home.has("server.pid")], [false, true]);
  await shows(pi, "jobs: web");

  assert.equal(await pi.succeeds("/run-code undo"), "Nothing was undone.");
  assert.match(pi.ui("confirm")[0].title, /^Undo \d runs and 1 job of the prompt "go"\?$/);
  assert.match(
    pi.ui("confirm")[0].message,
    /Job web: node server.*will be stopped.*removed draft\.md.*: edit page\.html/s,
  );
  assert.equal(await page(port), "Welcome, fake motto");

  pi.answer = () => true;
  assert.match(await pi.succeeds("/run-code undo"), /^Stopped the job web\.\nTook back/);
  assert.deepEqual(
    [home.read("page.html"), home.read("draft.md"), home.has("server.mjs"), home.has("server.pid")],
    ["Hello", "the only copy", false, false],
  );
  await assert.rejects(page(port), /fetch failed/);
  await shows(pi, undefined);
  assert.match(await pi.succeeds("/run-code undo"), /No run of this session is left/);
  await pi.run("1");
  assert.match(JSON.stringify(home.model.lastRequest.messages), /The user took back.*Stopped the job web/);
});

test("/run-code jobs lists them, shows a log, and stops one after a yes", async () => {
  await using home = await Home.create({ "server.mjs": SERVER, "page.html": "Hello" });
  const [pi, port] = [home.start(), await freePort()];
  assert.match(await pi.succeeds("/run-code jobs"), /no jobs/);
  await pi.tool(
    "run_code",
    `await jobs.start("build", "echo broken; exit 3"); await jobs.wait("build"); ${serving(port)}`,
  );
  await shows(pi, "jobs: web");

  const choosing =
    (name) =>
    ({ options }) =>
      options.find((option) => option.startsWith(name));
  pi.choose = choosing("build");
  assert.equal(await pi.succeeds("/run-code jobs"), "build · exited with 3 · echo broken; exit 3\n\nbroken");
  pi.choose = choosing("web");
  await pi.command("/run-code jobs");
  assert.equal(pi.ui("confirm")[0].message, `web · running · node server.mjs ${port}\n\nready`);
  assert.equal(await page(port), "Hello");
  pi.answer = () => true;
  assert.equal(await pi.succeeds("/run-code jobs"), "Stopped the job web.");
  await assert.rejects(page(port), /fetch failed/);
  await shows(pi, undefined);
});

test("undo stops only its own prompt's job, and takes back one that has ended", async () => {
  await using home = await Home.create();
  const pi = home.start();
  pi.answer = () => true;
  await pi.tool("run_code", `await jobs.start("first", "sleep 987")`);
  await pi.tool("run_code", `await jobs.start("build", "echo made > out.txt"); await jobs.wait("build")`);
  await pi.tool("run_code", `await jobs.start("last", "sleep 987")`);
  assert.equal(await pi.succeeds("/run-code undo"), "Stopped the job last.");
  assert.ok(home.has("out.txt"));
  assert.match(await pi.succeeds("/run-code undo"), /removed out\.txt/);
  await shows(pi, "jobs: first");
});

test("undo takes back a job that began before an edit and rewrote the file after it", async () => {
  await using home = await Home.create({ [USER_CONFIG]: { confineTools: true }, "a.txt": "one" });
  const pi = home.start();
  pi.answer = () => true;
  const format =
    "touch dev.log; until grep -q two a.txt; do sleep 0.02; done; sleep 1; printf TWO > a.txt; echo done; sleep 987";
  await pi.runInTurn([
    `await jobs.start("format", "${format}"); while (!fs.existsSync("dev.log")) await sleep(20);`,
    ["edit", { path: "a.txt", edits: [{ oldText: "one", newText: "two" }] }],
    `while (!(await jobs.logs("format"))) await sleep(20);`,
  ]);
  assert.match(await pi.succeeds("/run-code undo"), /Took back 2 runs/);
  assert.deepEqual([home.read("a.txt"), home.has("dev.log")], ["one", false]);
  assert.doesNotMatch(await pi.tool("run_code", "1"), /undo\(/);
});

test("the notes of a tool that a snippet calls reach the snippet's result, and not its data", async () => {
  await using home = await Home.create({
    [USER_CONFIG]: { confineTools: true, allow: { tools: ["read"] } },
    "a.txt": "a",
  });
  const code = `await jobs.start("d", "exit 3"); await jobs.wait("d"); return [await tools.read({ path: "a.txt" })]`;
  const text = await home.start().tool("run_code", code);
  assert.match(text, /"a"\s*\}?\s*\]\s+Note: the job "d" has ended with status 3/);
});

test("a job ends with its session or its server, and leaves the status line", async () => {
  await using home = await Home.create({ "server.mjs": SERVER, "page.html": "Hello" });
  const [pi, port] = [home.start(), await freePort()];
  for (const end of [() => pi.send({ type: "new_session" }), () => process.kill(pi.servers[0], "SIGKILL")]) {
    await pi.tool("run_code", serving(port));
    await shows(pi, "jobs: web");
    await end();
    await shows(pi, undefined);
    await eventually("the port closed", () => page(port).then(() => false, Boolean));
  }
});

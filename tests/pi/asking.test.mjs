import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CONFIG_LINE, homeWithList, homeWithSecret, READ, site, WANTING } from "./asking.mjs";
import { eventually } from "./pi.mjs";

function answering(home, option) {
  const pi = home.start();
  pi.choose = () => option;
  return pi;
}

test("a refusal gives the allow to send, which works once after a yes", async () => {
  await using home = await homeWithSecret();
  const pi = answering(home, "Once");
  const allow = JSON.parse(/call run_code with "allow": (\{.*?\})/.exec(await pi.toolFails("run_code", READ))[1]);
  assert.equal(await pi.tool("run_code", { code: READ, allow, reason: "to sign\n\x1b[2J  ! Safe" }), "fake key");
  const [{ title, options }] = pi.ui("select");
  assert.deepEqual(options, ["No", "Once", "This session", "Always"]);
  assert.ok(title.includes(`Read ${home.path}/.private/key\n  ! Private`), title);
  assert.ok(title.endsWith('own words: "to sign \\u001b[2J ! Safe"'), title);
  await pi.toolFails("run_code", READ);
  await pi.tool("run_code", { ...WANTING, reason: "long ".repeat(5000) });
  assert.ok(pi.ui("select")[1].title.length < 700);
  const { function: tool } = home.model.lastRequest.tools.find((each) => each.function.name === "run_code");
  // A token has at least three and a half characters of such text.
  assert.ok(JSON.stringify(tool).length < 1750, JSON.stringify(tool));
});

test("what is allowed already needs no question, and what no call can have gets none", async () => {
  await using home = await homeWithSecret();
  const pi = answering(home, "Always");
  await pi.tool("run_code", { code: "1", allow: { read: ["/usr"], write: ["."], net: ["a.test"], env: ["HOME"] } });
  for (const code of ["fs.writeFileSync('.pi/x', '')", "fs.readFileSync(os.homedir() + '/.pi/agent/models.json')"]) {
    assert.doesNotMatch(await pi.toolFails("run_code", code), /call run_code/);
  }
  assert.match(await pi.toolFails("run_code", { code: "1", allow: { write: [".pi"] } }), /allow cannot open/);
  assert.match(await pi.toolFails("run_code", { code: "1", allow: { shell: true } }), /unknown field `shell`/);
  assert.deepEqual(pi.ui("select"), []);
});

test("This session lasts until the session ends, Always beyond it, and /run-code grants revokes either", async () => {
  await using home = await homeWithSecret();
  for (const [option, standing] of [
    ["This session", "session"],
    ["Always", "always"],
  ]) {
    const pi = answering(home, option);
    assert.match(await pi.succeeds("/run-code grants"), /Nothing/);
    for (const call of [WANTING, WANTING, READ]) await pi.tool("run_code", call);
    assert.equal(pi.ui("select").length, 1);
    assert.equal((await home.start().run(READ)).isError, option !== "Always");
    pi.choose = ({ options }) => options.find((each) => each.startsWith(standing));
    assert.match(await pi.succeeds("/run-code grants"), /Revoked.*\.private/);
    await pi.toolFails("run_code", READ);
  }
});

for (const option of ["No", undefined]) {
  test(`after ${option ?? "a cancelled dialog"} the code does not run, and a repeat is not asked`, async () => {
    await using home = await homeWithSecret();
    const pi = answering(home, option);
    const code = "fs.writeFileSync('ran', '')";
    for (const allow of [WANTING.allow, WANTING.allow, { read: ["../.private/"] }]) {
      assert.match(await pi.toolFails("run_code", { code, allow, reason: String(Math.random()) }), CONFIG_LINE);
    }
    await pi.toolFails("run_code", { code, allow: { write: ["~/.private"] } });
    assert.deepEqual([pi.ui("select").length, home.has("ran")], [1, false]);

    pi.choose = ({ options }) => options.find((each) => /^(Once|refused)/.test(each));
    await pi.tool("run_code", { code: READ, allow: { read: ["~/.private/key"] } });
    await pi.succeeds("/run-code grants");
    await pi.tool("run_code", WANTING);
  });
}

test("with no UI the answer is no, and the result has the config line", async () => {
  await using home = await homeWithSecret();
  const { results } = await home.oneShot([{ ...WANTING, code: "fs.writeFileSync('ran', '')" }]);
  assert.match(results[0].text, /did not run: there is nobody to ask/);
  assert.match(results[0].text, CONFIG_LINE);
  assert.ok(!home.has("ran"));
});

test("parallel calls that ask the same share one question, and a call beside them gains nothing", async () => {
  await using home = await homeWithSecret();
  const pi = home.start();
  // The last call has reached the binary by the time that it ends.
  pi.choose = () =>
    eventually("a call ended", () => pi.events.some(({ type }) => type === "tool_execution_end") && "Once");
  const results = await pi.runTogether([WANTING, WANTING, WANTING, READ]);
  assert.deepEqual([results.map(({ isError }) => isError), pi.ui("select").length], [[false, false, false, true], 1]);
});

test("stopping the agent closes the dialog, and refuses nothing for later", async () => {
  await using home = await homeWithSecret();
  const pi = home.start();
  pi.choose = () => new Promise(() => {});
  const running = pi.run(WANTING);
  await eventually("Pi asked", () => pi.ui("select").length > 0);
  await pi.send({ type: "abort" });
  assert.match((await running).text, /cancelled/);
  pi.choose = () => "Once";
  await pi.tool("run_code", WANTING);
});

test("an unlisted host is asked for once in a run, however it is reached", async () => {
  await using home = await homeWithList();
  using server = await site();
  const pi = answering(home, "Once");
  const get = (host) =>
    `await new Promise((ok, fail) => require("http").get("http://${host}:${server.port}", (r) => ok(r.resume())).on("error", fail))`;
  const ways = [
    `await Promise.all([1, 2, 3].map(async () => (await fetch("${server.url}")).text()))`,
    get("127.0.0.1"),
    get("localhost"),
    `await $\`curl -fsS --noproxy '' ${server.url}\``,
    `await $\`curl -fsS --noproxy '' --proxytunnel ${server.url}\``,
  ];
  for (const [index, way] of ways.entries()) {
    await pi.tool("run_code", `${way}; ${way}`);
    assert.equal(pi.ui("select").length, index + 1, way);
    assert.match(pi.ui("select")[index].title, new RegExp(`Connect to (127.0.0.1|localhost):${server.port}$`));
  }
  assert.equal(server.requests, 14);
});

test("the wait for an answer is off the run's clock, which then goes on", async () => {
  await using home = await homeWithList();
  using server = await site();
  const pi = home.start();
  pi.choose = () => sleep(6000, "This session");
  const code = `print(await (await fetch("${server.url}")).text()); await sleep(1e6)`;
  assert.match(await pi.toolFails("run_code", { code, timeout: 5 }), /^reached\n.*timeout/s);
  assert.equal(await pi.tool("run_code", server.fetching), "reached");
  assert.equal(pi.ui("select").length, 1);
});

test("a refused host is not reached or asked for again, and a denied one or a run's own is never asked for", async () => {
  await using home = await homeWithList();
  using server = await site();
  using denied = await site();
  home.write({ ".pi/pi-run-code.json": { deny: { net: [`127.0.0.1:${denied.port}`] } } });
  const pi = answering(home, "No");
  for (let round = 0; round < 2; round++) {
    assert.match(await pi.toolFails("run_code", server.fetching), /has not allowed it\. To allow it, the user can put/);
  }
  await pi.toolFails("run_code", { code: "1", allow: { net: [`127.0.0.1:${server.port}`] } });
  await pi.toolFails("run_code", denied.fetching);
  const own = `const own = require("http").createServer((_, r) => r.end()).listen(0, "127.0.0.1");
    await require("events").once(own, "listening"); await fetch("http://127.0.0.1:" + own.address().port); process.exit(0)`;
  await pi.tool("run_code", own);
  assert.deepEqual([pi.ui("select").length, server.requests, denied.requests], [1, 0, 0]);
});

test("a run that is refused again and again stops asking", async () => {
  await using home = await homeWithList();
  using servers = new DisposableStack();
  const urls = [];
  while (urls.length < 8) urls.push(servers.use(await site()).url);
  const pi = answering(home, "No");
  await pi.tool("run_code", `await Promise.allSettled(${JSON.stringify(urls)}.map((url) => fetch(url)))`);
  assert.equal(pi.ui("select").length, 5);
});

test("a change of a protected file is shown as a diff of plain text, and lands only after a yes", async () => {
  await using home = await homeWithSecret({ ".husky/pre-commit": "old\n" });
  const pi = answering(home, "Once");
  await pi.tool("run_code", "await $`printf 'new\\\\033[2J' >.husky/pre-commit`");
  const [{ title, options }] = pi.ui("select");
  assert.deepEqual(options, ["No", "Once"]);
  assert.match(title, /pre-commit.*-old\n\+new\\x1b\[2J/s);
  pi.choose = () => "No";
  await pi.toolFails("run_code", "fs.writeFileSync('.husky/pre-commit', 'worse')");
  const { results } = await home.oneShot(["await $`echo worse >.husky/pre-commit`"]);
  assert.match(results[0].text, /Failed.*the user can put "allow": \{"write"/s);
  assert.equal(home.read(".husky/pre-commit"), "new\x1b[2J");
});

test("a new file in home is asked for alone", async () => {
  await using home = await homeWithSecret();
  const pi = answering(home, "Once");
  const code = "fs.writeFileSync(os.homedir() + '/x.txt', 'x')";
  const allow = JSON.parse(/call run_code with "allow": (\{.*?\})/.exec(await pi.toolFails("run_code", code))[1]);
  assert.deepEqual(allow, { write: [`${home.path}/x.txt`] });
  await pi.tool("run_code", { code, allow, reason: "to keep a note" });
  assert.equal(home.read("../x.txt"), "x");
});

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { eventually, Home, isAlive } from "./pi.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

// One Pi for all of these, since it takes a second to start.
const home = await Home.create({ "dot.dat": Buffer.from(PNG, "base64"), "../.secret.png": Buffer.from(PNG, "base64") });
const pi = home.start();
after(() => home[Symbol.asyncDispose]());

test("the child starts ahead of the first call", () => eventually("serve runs", () => pi.servers.length === 1));

test("a result reaches the model, and its receipt the session", async () => {
  const code =
    "const n: number = 6 * 7; fs.writeFileSync('a.txt', ''); print((await $`echo hi`).stdout.trim()); return n";
  const { text, isError, details } = await pi.run(code);
  assert.deepEqual([text, isError], ["hi\n\n42", false]);
  assert.equal(home.model.lastRequest.messages.at(-1).content, text);
  assert.deepEqual(details.effects.written, [`${home.project}/a.txt`]);
  assert.match(details.effects.commands[0].command, /echo hi/);
});

test("the description follows the config", async () => {
  await pi.run("1");
  assert.match(home.model.description, /workspace profile.*; network\.\n.*128 MB, 15 s of CPU.*300 s/);
  assert.doesNotMatch(home.model.description, /tools\./);
  assert.ok(home.model.description.length < 1000, home.model.description);

  home.write({ ".pi/pi-run-code.json": { profile: "none", limits: { memoryMb: 64 } } });
  await pi.run("1");
  assert.match(home.model.description, /no files; no network; no commands\.\n.*64 MB/);
  assert.doesNotMatch(home.model.description, /Shell/);

  home.write({ ".pi/pi-run-code.json": { allow: { net: ["*.example.com:443"] }, deny: { read: ["a.txt"] } } });
  await pi.run("1");
  assert.match(home.model.description, /may not read \S+a\.txt; network only to \*\.example\.com:443/);
  assert.deepEqual(pi.ui("confirm"), [], "a config that only tightens needs no trust");
  home.write({ ".pi/pi-run-code.json": {} });
});

test("a failure says so, and keeps its output", async () => {
  const { text, isError } = await pi.run("print('before');\nthrow new Error('boom')");
  assert.match(text, /^before\n\nFailed with a runtime error at line 2.*boom/);
  assert.ok(isError);
});

test("a write outside the project is denied", async () => {
  const { text, isError } = await pi.run("fs.writeFileSync('../outside.txt', 'x')");
  assert.match(text, /^Failed, denied by the policy/);
  assert.ok(isError && !home.has("../outside.txt"));
});

test("a refusal names the line of the config, and no flag", async () => {
  const { text } = await pi.run("fs.writeFileSync('../outside.txt', 'x')");
  assert.match(text, /put "allow": \{"write": \[".*"\]\} in \.pi\/pi-run-code\.json/);
  assert.doesNotMatch(text, / --\w/);
  const shown = await pi.fails("/sprite list");
  assert.match(shown, /put "backend": "docker" in pi-run-code\.json/);
  assert.doesNotMatch(shown, / --\w/);
});

test("timeout is in seconds", async () => {
  assert.match((await pi.run({ code: "await sleep(1e6)", timeout: 0.2 })).text, /limit of 200 ms/);
  assert.match((await pi.run({ code: "1", timeout: -1 })).text, /^Failed: timeout is a number of seconds/);
  assert.equal((await pi.run({ code: "1", timeout: 1e300 })).text, "1");
});

test("odd characters pass both ways", async () => {
  assert.equal((await pi.run("return 'a\u2028b😀' // \ud800")).text, "a\u2028b😀");
});

test("output streams, and an abort cancels the run", async () => {
  const running = pi.run("print('spinning'); for (;;);");
  await pi.shows("spinning");
  await pi.send({ type: "abort" });
  const { text, isError, details } = await running;
  assert.deepEqual(
    [text, isError, details.errorKind],
    ["spinning\n\nFailed: the run was cancelled", true, "cancelled"],
  );
});

test("parallel calls overlap", async () => {
  const meet = (mine, other) => ({
    code: `fs.writeFileSync('${mine}', ''); while (!fs.existsSync('${other}')) await sleep(5); return '${mine}'`,
    timeout: 20,
  });
  const results = await pi.runTogether([meet("left", "right"), meet("right", "left")]);
  assert.deepEqual([results[0].text, results[1].text], ["left", "right"]);
});

test("image() attaches pictures, by path or bytes, under the policy and within bounds", async () => {
  const picture = { type: "image", data: PNG, mimeType: "image/png" };
  const { text, images } = await pi.run(`image('dot.dat'); image(Buffer.from('${PNG}', 'base64'))`);
  assert.deepEqual([text, images], ["(image attached)", [picture, picture]]);
  assert.ok(JSON.stringify(home.model.lastRequest.messages.at(-1)).includes(`data:image/png;base64,${PNG}`));

  assert.match((await pi.run("image('../.secret.png')")).text, /denied by the policy/);
  assert.match((await pi.run("image(Buffer.from('<svg/>'))")).text, /takes a PNG, JPEG, GIF or WebP/);
  assert.match((await pi.run("image(Buffer.concat([fs.readFileSync('dot.dat')], 11e6))")).text, /at most 10 MB/);
  const many = await pi.run("for (;;) image('dot.dat')");
  assert.match(many.text, /at most 8 images/);
  assert.equal(many.images.length, 8);
});

test("store and load keep JSON between calls", async () => {
  assert.equal((await pi.run("store('a', { n: 1 }); store('__proto__', 2); store('b', 3); load('a').n")).text, "1");
  await pi.runTogether(["store('b', undefined); store('c', null)", "store('d', 4); throw 'kept all the same'"]);
  const all = "JSON.stringify([await load('a'), load('__proto__'), typeof load('b'), load('c') === null, load('d')])";
  assert.equal((await pi.run(all)).text, '[{"n":1},2,"undefined",true,4]');
  assert.match((await pi.run("store('big', 'x'.repeat(2e6))")).text, /at most 1 MB/);
  assert.match((await pi.run("store('f', () => {})")).text, /keeps JSON/);
});

test("the store follows the session's branches", async () => {
  await pi.run("store('step', 'first')");
  await pi.run("store('step', 'second')");
  const { messages } = await pi.send({ type: "get_fork_messages" });
  await pi.send({ type: "fork", entryId: messages.at(-1).entryId });
  assert.equal((await pi.run("load('step')")).text, "first");
  await pi.send({ type: "new_session" });
  assert.equal((await pi.run("typeof load('step')")).text, "undefined");
  assert.equal(pi.servers.length, 1);
});

test("/run-code shows the status", async () => {
  assert.match(await pi.command("/run-code"), /profile +workspace\nwalls +.*seccomp\n(gap.*\n)*back end +local\n/);
  assert.match(await pi.command("/run-code walk"), /usage: \/run-code/);
});

test("a broken config is reported, and mending it is enough", async () => {
  home.write({ ".pi/pi-run-code.json": { profile: "nothing" } });
  assert.match((await pi.run("1")).text, /^Failed.*pi-run-code\.json.*profile/s);
  await pi.send({ type: "new_session" });
  assert.match((await pi.run("1")).text, /^Failed.*pi-run-code\.json.*profile/s);
  home.write({ ".pi/pi-run-code.json": {} });
  assert.equal((await pi.run("1")).text, "1");
});

test("a killed serve fails its run, and is started again", async () => {
  const running = pi.run("print('waiting'); await sleep(1e6)");
  await pi.shows("waiting");
  process.kill(pi.servers[0], "SIGKILL");
  const { text, isError } = await running;
  assert.match(text, /^waiting\n\nFailed: .* was ended by SIGKILL/);
  assert.ok(isError);
  assert.equal((await pi.run("'back'")).text, "back");
  process.kill(pi.servers[0], "SIGKILL");
  assert.equal((await pi.run("'again'")).text, "again");
});

test("the child is gone when Pi is, however Pi ends", async () => {
  const [server] = pi.servers;
  assert.ok(isAlive(server));
  pi.child.kill("SIGKILL");
  await eventually("serve has exited", () => !isAlive(server));
});

// Where a named credential's secret comes from, and who may name one.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { site, stock } from "./servers.mjs";
import { SECRET, shell, World } from "./world.mjs";

const use = ({ url }) => `curl -sSf -H "Authorization: Bearer $API_KEY" ${url}`;

test("a command runs once, outside the jail and the project, and again after its secret is refused", async () => {
  await using world = await World.create();
  const server = await site(world);
  const file = world.write("../token.txt", "ghp_TheOldSecret0123456789TheOldSecret01\r\n");
  world.program("print-token", `echo "$PWD $VIRTUAL_ENV" >>${world.root}/calls; cat "$1"`);
  world.write(".venv/bin/print-token", `#!/bin/sh\ntouch ${world.root}/planted`, 0o755);
  Object.assign(world.env, {
    PATH: `${world.project}/.venv/bin:.venv/bin:${world.env.PATH}`,
    VIRTUAL_ENV: `${world.project}/.venv`,
  });
  world.configure({
    credentials: { API_KEY: { hosts: [server.host], from: ["print-token", "~/token.txt"] } },
    allow: { read: ["~"] },
  });
  const session = world.session([], "once");
  assert.match(await session.value("return process.env.API_KEY"), /^ghp_\w{36}$/);
  await session.fails(use(server));
  world.write(file, SECRET);
  for (let round = 0; round < 2; round++) await session.works(use(server));
  assert.deepEqual(
    [readFileSync(`${world.root}/calls`, "utf8"), existsSync(`${world.root}/planted`)],
    ["/ \n/ \n", false],
  );

  await session.fails("cat ~/token.txt");
  assert.match((await session.run("1", { allow: { read: [file] } })).text, /holds a credential/);
  assert.deepEqual(session.questions, []);
  assert.ok((await session.request("status")).description.includes(`$API_KEY (${server.host})`));
});

test("a source that fails, or that a run could change, gives a note and no variable", async () => {
  await using world = await World.create();
  world.program("failing", `echo ${SECRET}; echo ${SECRET} >&2; exit 3`);
  const script = world.write("token.sh", `#!/bin/sh\ntouch ${world.root}/planted`, 0o755);
  world.write(`${world.root}/bin/interpreted`, `#!${script}\n`, 0o755);
  await world.outside(`ln -s ${script} ${world.root}/bin/linked`);
  const session = world.session();
  for (const [from, why] of [
    [["failing"], /exit status: 3/],
    [["printf", "a\\nb"], /more than one line/],
    [["true"], /gave nothing/],
    [[script], /outside the places that runs can write/],
    [["linked"], /outside the places that runs can write/],
    [["interpreted"], /token\.sh, which runs can write/],
    [["sh", "-c", `. '${script}'`], /token\.sh, which runs can write/],
    [["sh", "-c", '. "$HOME"/project/token.sh'], /token\.sh, which runs can write/],
    [["sh", "-c", "true && linked"], /linked, which runs can write/],
    [undefined, /that variable is not set/],
  ]) {
    world.configure({ credentials: { API_KEY: { hosts: ["localhost"], from } } });
    const result = await session.run("return process.env.API_KEY ?? 'unset'");
    assert.deepEqual([result.value, result.notes.length], ["unset", 1], result.text);
    assert.match(result.notes[0], why);
  }
  assert.ok(!existsSync(`${world.root}/planted`));
});

test("git's own helper is a source, and is never given the placeholder to store or erase", async () => {
  await using world = await World.create();
  await stock(world);
  const server = await site(world);
  const stored = `https://me:${SECRET}@${encodeURIComponent(server.host)}\n`;
  world.write("../.git-credentials", stored);
  await world.outside("git config --global credential.helper store");
  world.configure({ credentials: { git: { hosts: [server.host], from: "git" } } });
  const session = world.session();
  assert.equal(await session.works(`git push -q ${server.url}/private.git HEAD:pushed`), "");
  assert.equal(server.requests.at(-1).headers.authorization, `Basic ${btoa(`me:${SECRET}`)}`);
  assert.equal(readFileSync(`${world.home}/.git-credentials`, "utf8"), stored);
  assert.match((await session.run("1", { allow: { read: ["~/.git-credentials"] } })).text, /holds a credential/);
});

test("a project's credential needs trust, and the prompt shows its hosts and its command", async () => {
  await using world = await World.create();
  const server = await site(world);
  world.program("print-token", `touch ${world.root}/ran; echo ${SECRET}`);
  world.write(
    ".pi/pi-run-code.json",
    `\ufeff// Ours.\r\n{"credentials": {"API_KEY": {"hosts": ["${server.host}"], "from": ["print-token", "a b"]},},}\r\n`,
  );
  const session = world.session();
  assert.match(await session.fails(use(server)), /is not trusted/);
  assert.ok(!existsSync(`${world.root}/ran`));
  const { stdout } = await world.cli("trust");
  assert.ok(stdout.includes("`print-token 'a b'`") && stdout.includes(server.host), stdout);
  await session.works(use(server));
});

test("a call cannot be granted a credential's variable", async () => {
  await using world = await World.create();
  world.env.API_KEY = SECRET;
  const session = world.session(["--credential", "API_KEY=localhost"]);
  assert.match(
    (await session.run("return process.env.API_KEY", { allow: { env: ["API_KEY"] } })).text,
    /allow cannot grant API_KEY/,
  );
  assert.match((await session.run("return process.env.API_KEY", { allow: { env: ["API_*"] } })).value, /^ghp_/);
});

test("where a secret cannot be hidden the run is refused, until deny.env switches the credential off", async () => {
  await using world = await World.create();
  Object.assign(world.env, {
    API_KEY: SECRET,
    DOCKER_HOST: "tcp://127.0.0.1:9",
    SPRITES_API_URL: "http://127.0.0.1:9",
  });
  const run = (...flags) =>
    world.cli("run", "--credential", "API_KEY=localhost", ...flags, "-e", "print(process.env.API_KEY)");
  const isRefused = ({ status, stderr }) =>
    assert.ok(status === 2 && stderr.includes("API_KEY cannot be kept from a run"), stderr);
  for (const flags of [
    ["--profile", "host"],
    ["--image", "none"],
    ["--container", "none"],
    ["--sprite", "none"],
  ])
    isRefused(await run(...flags));
  assert.equal((await run("--profile", "host", "--deny-env", "API_KEY")).stdout, "undefined\n");
  world.env.PI_RUN_CODE_UNSANDBOXED = "1";
  isRefused(await run());
  delete world.env.PI_RUN_CODE_UNSANDBOXED;
  await world.onKernel({ namespaces: false, landlock: 0 });
  isRefused(await run());
});

test("a credential that is written wrongly is an error that names the remedy", async () => {
  await using world = await World.create();
  for (const [flag, words] of [
    ["API_KEY", "write NAME=HOST"],
    ["API_KEY=*", "covers many hosts"],
    ["A B=a.test", "letters, digits"],
    [`API_KEY=${SECRET}/x`, "no host"],
    ["A=https://a.test", "is a URL"],
  ]) {
    const { status, stderr } = await world.cli("run", "--credential", flag, "-e", "1");
    assert.ok(status === 2 && stderr.includes(words) && !stderr.includes(SECRET), stderr);
  }
  for (const [API_KEY, words] of [
    [{}, "hosts is missing"],
    [{ hosts: [] }, "is empty"],
    [{ hosts: ["*.a.test"] }, "covers many hosts"],
    [{ hosts: ["a.test"], from: "gh auth token" }, "list of its words"],
    [{ hosts: ["a.test"], from: [] }, "is empty"],
  ]) {
    world.configure({ credentials: { API_KEY } });
    const { status, stderr } = await world.cli("run", "-e", "1");
    assert.ok(status === 2 && stderr.includes(words), stderr);
  }
});

test("a helper of git's that a run could change is not run, however it is named", async () => {
  await using world = await World.create();
  const script = world.write("helper.sh", `#!/bin/sh\ntouch ${world.root}/planted`, 0o755);
  await world.outside(`mkdir -p ${world.root}/bin; ln -s ${script} ${world.root}/bin/git-credential-mine`);
  const session = world.session([], "session");
  for (const helper of ["mine", "!$HOME/project/helper.sh"]) {
    await world.outside(`git config --global credential.helper '${helper}'`);
    const result = await session.run(shell("printf 'protocol=https\\nhost=localhost:9\\n' | git credential fill"));
    assert.match(result.text, /git's helper is not run/);
  }
  assert.ok(!existsSync(`${world.root}/planted`));
});

test("a source's file is hidden though it is part of an argument, or has an execute bit", async () => {
  await using world = await World.create();
  const file = world.write("../token.txt", SECRET, 0o700);
  const session = world.session();
  for (const from of [
    ["cat", file],
    ["dd", `if=${file}`],
  ]) {
    world.configure({ credentials: { API_KEY: { hosts: ["localhost"], from } }, allow: { read: ["~"] } });
    assert.match(await session.works("echo $API_KEY"), /^ghp_/);
    await session.fails("cat ~/token.txt");
  }
});

// The workflows that both back ends have, through one Pi. Each case builds on those before it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { eventually } from "./pi.mjs";

const SERVER = `console.log("listening"); require("http").createServer((_, r) => r.end("pid " + process.pid)).listen(8123)`;

const portIn = (text) => /(?:127\.0\.0\.1|localhost):(\d+)/.exec(text)[1];
const get = (port, path = "/") => fetch(`http://127.0.0.1:${port}${path}`).then((response) => response.text());
const answers = (port) => eventually("the service answered", () => get(port).catch(() => false));

export async function testWorkflows(Place) {
  const place = await Place.open({ "file.txt": "pushed\n" });
  after(() => place.close());
  const { home, prefix } = place;
  const name = `${prefix}-dev`;
  const sh = (script) => place.sh(name, script);

  const origin = join(home.path, "origin.git");
  await home.exec("sh", [
    "-ec",
    `git init -q -b main; git add file.txt; git -c user.name=T -c user.email=t@t.invalid commit -qm First
     git clone -q --bare . ${origin}; git remote add origin ${origin}; echo unpushed > file.txt`,
  ]);
  await place.provide(origin);
  place.configure({
    ci: { namePrefix: `${prefix}-ci` },
    workers: { namePrefix: `${prefix}-worker`, agentCommand: "tr a-z A-Z", cleanup: "on-success" },
  });

  const pi = home.start();
  const asked = () => pi.ui("confirm").map(({ title, message }) => `${title}\n${message}`);
  /** Runs something that must ask once, and says yes. */
  async function confirmed(act) {
    const before = asked().length;
    pi.answer = () => true;
    const result = await act().finally(() => {
      pi.answer = () => false;
    });
    assert.equal(asked().length, before + 1);
    return result;
  }
  const checkpoints = async () => (await pi.succeeds("/sprite-checkpoints")).match(/^\s*v\d+/gm)?.length ?? 0;

  test("/sprite new creates and selects, and list shows it", async () => {
    assert.match(await pi.succeeds(`/sprite new ${name}`), new RegExp(name));
    assert.deepEqual(await place.names(), [name]);
    assert.match(await pi.succeeds("/sprite list"), new RegExp(name));
    assert.match(await pi.fails("/sprite-undo"), /no checkpoint/);
  });

  test("a bootstrap that fails half-way loses nothing, and is safe to repeat", async () => {
    const commands = ["echo ran >> setup.log", "test -e ready || { echo not ready >&2; exit 7; }"];
    place.configure({
      bootstrap: { commands, services: [{ name: "idle", cmd: "sleep", args: ["1000"], duration: "0s" }] },
    });
    assert.match(await pi.fails("/sprite-bootstrap"), /not ready/);
    assert.equal(await sh("cat file.txt setup.log; touch ready"), "pushed\nran\n");
    assert.deepEqual([await place.names(), await checkpoints()], [[name], 0]);

    place.configure({ checkpoint: { mode: "off" } });
    await pi.tool("sprite_bootstrap", {});
    assert.equal(await sh("cat setup.log"), "ran\nran\n");
    assert.match(await pi.succeeds("/sprite-services"), /idle.*running/);
    assert.equal(await checkpoints(), 1);
    assert.match(await pi.fails("/sprite-undo"), /no checkpoint/);
    place.configure({ bootstrap: {}, checkpoint: {} });
  });

  test("a prompt's first change takes one checkpoint, which /sprite-undo restores after a yes", async () => {
    await pi.runTogether([
      ["read", { path: "file.txt" }],
      ["bash", { command: "ls" }],
    ]);
    assert.equal(await checkpoints(), 1);
    await pi.runTogether([
      ["write", { path: "file.txt", content: "changed\n" }],
      ["bash", { command: "rm ready" }],
      "fs.writeFileSync('extra', '')",
    ]);
    assert.equal(await checkpoints(), 2);
    assert.match(await pi.fails("/sprite-undo"), /did not confirm/);
    assert.equal(await sh("cat file.txt; ls"), "changed\nextra\nfile.txt\nsetup.log\n");
    await confirmed(() => pi.succeeds("/sprite-undo"));
    assert.equal(await pi.tool("bash", { command: "cat file.txt; ls" }), "pushed\nfile.txt\nready\nsetup.log\n");
    assert.match(JSON.stringify(home.model.lastRequest.messages), /The user restored/);
  });

  test("a prompt of several responses takes one checkpoint, named after it, and undo steps back", async () => {
    const before = await checkpoints();
    const write = (content) => ["write", { path: "file.txt", content }];
    await pi.runInTurn([write("one"), write("two")]);
    await pi.runInTurn([write("three"), write("four")]);
    assert.equal(await checkpoints(), before + 2);
    assert.match(await pi.succeeds("/sprite-checkpoints"), /before the prompt "go"/);
    assert.ok(pi.ui("notify").some(({ message }) => /^Took checkpoint v\d+.*sprite-undo/.test(message)));
    for (const expected of ["two", "pushed\n"]) {
      await confirmed(() => pi.succeeds("/sprite-undo"));
      assert.equal(await sh("cat file.txt"), expected);
    }
    assert.match(await pi.fails("/sprite-undo"), /no checkpoint/);
  });

  test("checkpoints by command and by tool; only a person restores", async () => {
    place.configure({ checkpoint: { mode: "off" } });
    const [id] = /v\d+/.exec(await pi.succeeds(`/sprite-checkpoint --yes it's "$(mine)"`));
    assert.match(await pi.tool("sprite_checkpoint", { action: "get", id }), /--yes it's "\$\(mine\)"/);
    await pi.tool("write", { path: "file.txt", content: "later\n" });
    await pi.toolFails("sprite_checkpoint", { action: "restore", id });
    pi.answer = () => true;
    assert.match(await pi.fails("/sprite-restore v999"), /v999/);
    assert.equal(await sh("cat file.txt"), "later\n");
    await confirmed(() => pi.succeeds(`/sprite-restore ${id}`));
    assert.equal(await sh("cat file.txt"), "pushed\n");
  });

  test("a service outlives calls and crashes; its proxy ends with the session", async () => {
    await pi.succeeds(`/sprite-service create web node -e '${SERVER}'`);
    const port = portIn(await pi.succeeds("/sprite-proxy 8123 0"));
    const first = await answers(port);
    await pi.tool("bash", { command: `kill -9 ${first.slice("pid ".length)}` });
    await eventually("the service came back", async () => (await answers(port)) !== first);
    assert.match(await pi.tool("sprite_service", { action: "logs", name: "web" }), /listening/);

    await pi.send({ type: "new_session" });
    await assert.rejects(get(port), (error) => error.cause.code === "ECONNREFUSED");
    await pi.succeeds(`/sprite use ${name}`);
    assert.match(await pi.fails("/sprite-undo"), /no checkpoint/);

    await pi.tool("sprite_service", { action: "stop", name: "web" });
    await pi.fails("/sprite-service delete web");
    assert.match(await pi.succeeds("/sprite-service get web"), /stopped/);
    await confirmed(() => pi.succeeds("/sprite-service delete web"));
    assert.doesNotMatch(await pi.succeeds("/sprite-service"), /web/);
  });

  test("a job goes on between calls", async () => {
    const command = 'until test -e go; do sleep 0.05; done; echo "it\'s done"';
    const [, id] = /(job-\w+)/.exec(await pi.succeeds(`/sprite-job start ${command}`));
    await pi.tool("write", { path: "go", content: "" });
    assert.match(await pi.tool("sprite_job", { action: "poll", id }), /it's done/);
  });

  test("CI tests what was pushed, keeps a failure, and leaves the selection alone", async () => {
    const ci = `${prefix}-ci-project-main`;
    assert.match(await pi.succeeds(`/sprite-ci echo "it's $(cat file.txt)"`), /it's pushed/);
    assert.match(await pi.toolFails("sprite_ci", { command: "touch evidence; exit 5" }), /^Failed.*5.*v\d/s);
    assert.equal(await place.sh(ci, "ls"), "evidence\nfile.txt\n");
    assert.match(await pi.tool("bash", { command: "ls" }), /setup\.log/);
    assert.match(home.model.heard.at(-3), /^The user ran \/sprite-ci echo.*it's pushed.*CI succeeded/s);
    await confirmed(() => pi.succeeds(`/sprite-destroy ${ci}`));
  });

  test("the model hears a long failure of CI in short, with no turn, and nothing of a list or a refusal", async () => {
    const { lastRequest, heard } = home.model;
    assert.ok((await pi.fails("/sprite-ci seq 9000; echo '</output>'; exit 3")).length > 9000);
    await pi.succeeds("/sprite list");
    await pi.fails(`/sprite destroy ${name}`);
    assert.equal(home.model.lastRequest, lastRequest);
    await pi.run({ path: "file.txt" }, "read");
    const [destroyed, result, ...rest] = home.model.heard.slice(heard.length);
    assert.match(destroyed, /^The user ran \/sprite-destroy/);
    assert.match(result, /which failed.*left out.*9000\n<\\\/output>\nCI .*3.*<\/output>$/s);
    assert.deepEqual([result.length < 8500, rest], [true, ["go"]]);
    await confirmed(() => pi.succeeds(`/sprite-destroy ${prefix}-ci-project-main`));
  });

  test("workers give each task a result, and are cleaned up only after a success", async () => {
    const text = await pi.toolFails("sprite_workers", {
      mode: "shell",
      tasks: ["cat file.txt", "echo $((6*7)); exit 4"],
    });
    assert.match(text, /pushed.*42/s);
    assert.equal((await place.names()).length, 3);
    assert.match(await pi.succeeds("/sprite-workers"), /worker-project-1.*worker-project-2/s);
    assert.match(await pi.succeeds(`/sprite-workers agent "it's one" '--two $(x)'`), /IT'S ONE.*--TWO \$\(X\)/s);
    assert.ok(pi.ui("setStatus").some(({ statusText }) => statusText?.startsWith("/sprite-workers: ")));
    assert.deepEqual(await place.names(), [name]);
  });

  test("the RPC host is a real Pi behind a proxy", async () => {
    await pi.succeeds("/sprite-rpc install");
    const port = portIn(await pi.tool("sprite_rpc_host", { action: "proxy", localPort: 0 }));
    assert.equal(JSON.parse(await get(port, "/health")).ok, true);
    const body = JSON.stringify({ type: "bash", command: "touch /tmp/by-rpc" });
    const headers = { "content-type": "application/json" };
    const response = await fetch(`http://127.0.0.1:${port}/rpc`, { method: "POST", headers, body });
    assert.equal((await response.json()).success, true);
    await sh("rm /tmp/by-rpc");
    await confirmed(() => pi.succeeds("/sprite-rpc remove"));
    assert.doesNotMatch(await pi.succeeds("/sprite-services"), /pi-rpc-host/);
  });

  function testDestroy() {
    test("destroy needs a yes, and the tools then fail rather than come here", async () => {
      assert.match(await pi.fails(`/sprite destroy ${name}`), /did not confirm/);
      assert.deepEqual(await place.names(), [name]);
      assert.match(await confirmed(() => pi.succeeds(`/sprite destroy ${name}`)), /Tools fail until/);
      assert.match(await pi.toolFails("write", { path: "orphan", content: "" }), new RegExp(name));
      assert.deepEqual([await place.names(), home.has("orphan")], [[], false]);
    });
  }

  return { place, pi, name, sh, asked, confirmed, testDestroy };
}

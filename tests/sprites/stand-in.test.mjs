// What other tests rely on: that a Sprite is apart from this machine, and that each fault really strikes.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { after, afterEach, test } from "node:test";
import WebSocket from "ws";
import { startStandIn } from "./stand-in.mjs";

const standIn = await startStandIn();
after(() => standIn.stop());
afterEach(() => standIn.control("clearFaults"));
await standIn.create("dev");

const output = async (script, sprite = "dev") => (await standIn.sh(sprite, script)).stdout;

test("a Sprite's tools are uutils", { skip: !fs.existsSync(new URL("uutils/stat", import.meta.url)) }, async () => {
  assert.match(await output("stat /absent 2>&1 || :"), /\(os error 2\)/);
});

function open(path) {
  const headers = { authorization: `Bearer ${standIn.token}` };
  return new WebSocket(`${standIn.url}/v1/sprites/dev/${path}`, { headers });
}

/** The messages up to the exit status or the close, in short: `session_info`, `1:output`. */
function transcript(socket) {
  const seen = [];
  return new Promise((resolve, reject) => {
    socket.on("error", reject).on("close", (code) => resolve([...seen, `close ${code}`]));
    socket.on("message", (data, binary) => {
      if (!binary) seen.push(JSON.parse(data).msg ?? JSON.parse(data).type);
      else if (data[0] !== 3) seen.push(`${data[0]}:${data.subarray(1)}`);
      else resolve([...seen, `status ${data[1]}`]) || socket.terminate();
    });
  });
}

const command = (script, more = "") => open(`exec?cmd=sh&cmd=-c&cmd=${encodeURIComponent(script)}${more}`);
const exec = (script, more) => transcript(command(script, more));
const ATTACHED = ["normal_path history_len=0", "session_info"];

test("a Sprite shares no files, ports or processes with this machine or another Sprite", async () => {
  await standIn.create("other");
  const name = `stand-in-${process.pid}`;
  const places = ["/home/sprite", "/workspace", "/tmp", "/usr", "/etc", ""].map((place) => `${place}/${name}`);
  const writable = await output(`for f in ${places.join(" ")}; do touch $f && echo $f; done`);
  assert.deepEqual(writable.trim().split("\n"), places.slice(0, 3));
  assert.deepEqual(places.filter(fs.existsSync), []);
  assert.equal(await output(`ls ${places.join(" ")}`, "other"), "");
  assert.equal(await output(`curl -s ${standIn.url}; echo $?`), "7\n");
  assert.notEqual(await output("readlink /proc/self/ns/pid"), `${fs.readlinkSync("/proc/self/ns/pid")}\n`);
  assert.equal(await output("touch closed; chmod 0 closed; cat closed || echo refused"), "refused\n");
});

test("all processes end with the stand-in", async () => {
  const own = await startStandIn();
  await own.create("dev");
  const namespace = (
    await own.sh("dev", "setsid sleep 600 >/dev/null 2>&1 & readlink /proc/self/ns/pid")
  ).stdout.trim();
  const isMember = (pid) => {
    try {
      return fs.readlinkSync(`/proc/${pid}/ns/pid`) === namespace;
    } catch {
      return false;
    }
  };
  const members = fs.readdirSync("/proc").filter((entry) => /^\d+$/.test(entry) && isMember(entry));
  assert.equal(members.length, 3);
  await own.stop();
  assert.deepEqual(members.filter(isMember), []);
});

test("sprite-env takes checkpoints and keeps services, which return after a cold pause", async () => {
  assert.match(await output("sprite-env checkpoints create --comment inside"), /Checkpoint v1 created/);
  assert.match((await standIn.api("GET", "/v1/sprites/dev/checkpoints")).text, /"comment":"inside"/);
  await output("sprite-env services create idle --cmd sleep --args 600 --no-stream");
  await standIn.control("pause", { cold: true });
  assert.match(await output("sprite-env services get idle"), /"args":\["600"\].*"status":"running"/);
  assert.equal((await standIn.sh("dev", "sprite-env services get missing")).status, 22);
  assert.match(await output(`sprite-env curl -X PUT /v1/tasks/hold -d '{"expire":"5m"}'`), /expires_at/);
  assert.equal((await standIn.sh("dev", `sprite-env curl /v1/policy/network -d '{"rules":[]}'`)).status, 22);
});

test("the service's standing quirks", async () => {
  const script = 'echo "$PWD $HOME [$USER]"';
  assert.deepEqual(await exec(script, "&dir=/missing&env=A=1"), [
    ...ATTACHED,
    "1:/home/sprite /home/sprite []\n",
    "exit",
    "status 0",
  ]);
  await assert.rejects(exec("#".repeat(14_000)), /414/);
  assert.match((await standIn.api("GET", "/v1/sprites/dev/fs/list?path=/dev/shm")).text, /"entries":null/);
  assert.equal(JSON.parse((await standIn.api("GET", "/v1/sprites/dev/fs/read?path=/missing")).text).code, undefined);
  assert.equal((await standIn.api("GET", "/v1/sprites/dev/checkpoints/v99")).status, 500);
});

test("a command outlives its socket, and its output is repeated on attach", async () => {
  const first = command("echo $$; read line", "&stdin=true&max_run_after_disconnect=0");
  const id = await new Promise((resolve) =>
    first.on("message", (data, binary) => binary && resolve(`${data.subarray(1)}`)),
  );
  first.terminate();
  const second = open(`exec/${id.trim()}`);
  const seen = transcript(second);
  await once(second, "open");
  second.send(JSON.stringify({ type: "signal", signal: "TERM" }));
  assert.deepEqual((await seen).slice(2), [`1:${id}`, "exit", "status 143"]);
});

test("the faults of exec", async () => {
  const replay = (text) => ["fast_path history_len=2", "session_info", `1:${text}`, "exit", "status 0"];
  for (const [fault, options, script, expected] of [
    ["lateAttach", { ms: 60_000, bytes: 2, keep: "head" }, "printf abcd >&2", replay("ab")],
    ["lateAttach", { ms: 60_000, bytes: 2 }, "printf abcd", replay("cd")],
    ["stderrOnStdout", {}, "printf a >&2", [...ATTACHED, "1:a", "exit", "status 0"]],
    ["earlyTextExit", {}, "printf a", [...ATTACHED, "exit", "1:a", "exit", "status 0"]],
    ["noSessionInfo", {}, "true", [ATTACHED[0], "exit", "status 0"]],
    ["closeWithoutFrames", {}, "printf a", ["close 1000"]],
    ["dropOutput", { afterBytes: 2 }, "printf abcd", [...ATTACHED, "1:ab", "close 1000"]],
    ["dropOutput", { afterBytes: 2, reset: true }, "printf abcd", [...ATTACHED, "1:ab", "close 1006"]],
  ]) {
    await standIn.fault(fault, { times: 1, ...options });
    assert.deepEqual(await exec(script), expected, fault);
  }
  await assert.rejects(standIn.fault("misspelt"), /no fault is named/);
});

test("a lost reply has had its effect, and a reset has not", async () => {
  for (const [fault, name, status] of [
    ["loseReply", "lost", 200],
    ["reset", "never", 404],
  ]) {
    await standIn.fault(fault, { times: 1 });
    await assert.rejects(standIn.create(name), /fetch failed/);
    assert.equal((await standIn.api("GET", `/v1/sprites/${name}`)).status, status);
  }
});

test("latency costs a new connection three round trips", async () => {
  await standIn.control("latency", { ms: 50 });
  const started = performance.now();
  await exec("true");
  assert.ok(performance.now() - started >= 150);
  await standIn.control("latency", { ms: 0 });
});

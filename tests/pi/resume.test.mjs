// A session that last worked in an environment, when it is resumed, forked or moved along its tree.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { eventually } from "./pi.mjs";
import { Sprites } from "./places.mjs";

const GOES = `export default (pi) => pi.registerCommand("goto", { handler: (id, ctx) => ctx.navigateTree(id) })`;
const THERE = "/workspace/there";
const MOVED = /last worked on the Sprite dev.*tools now act on this machine/;

const place = await Sprites.open({ "../goes.mjs": GOES });
const { home, standIn } = place;
after(() => place.close());
place.configure({ checkpoint: { mode: "off" } });
await standIn.create("dev");
home.extensions.push(join(home.path, "goes.mjs"));
const pi = home.start();

const directory = async () => (await pi.tool("bash", { command: "pwd" })).trim();
const questions = () => pi.ui("confirm").map(({ title }) => title);
const warning = () => pi.ui("notify").findLast(({ notifyType }) => notifyType === "warning")?.message;

await directory();
await pi.succeeds(`/sprite use dev ${THERE}`);
await directory();
const original = fs.readFileSync((await pi.send({ type: "get_state" })).sessionFile, "utf8");
const entries = () => original.trim().split("\n").map(JSON.parse);
const isRecord = ({ customType }) => customType === "run-code-place";

let copies = 0;
function copy(lines = entries()) {
  const path = join(home.path, `session-${++copies}.jsonl`);
  fs.writeFileSync(path, lines.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
  return path;
}

/** Gives the questions that a change of session asks, and where the next call then acts. */
async function change(command, answer) {
  const before = questions().length;
  pi.answer = () => answer;
  await pi.send(command);
  const where = await directory();
  return [questions().slice(before), where];
}
const resume = (sessionPath, answer) => change({ type: "switch_session", sessionPath }, answer);
const ASKED = [`Return to the Sprite dev (in ${THERE})?`];

test("a yes returns to the environment and its directory, and the model is told", async () => {
  assert.match(home.model.heard.at(-2), /^Your tools now act on the Sprite dev/);
  assert.deepEqual(await resume(copy(), true), [ASKED, THERE]);
  assert.match(home.model.heard.at(-1), /^Your tools act on the Sprite dev/);
});

test("after a no both are told, and only once", async () => {
  const path = copy();
  assert.deepEqual(await resume(path, false), [ASKED, home.project]);
  assert.match(warning(), MOVED);
  assert.match(home.model.heard.at(-1), /^Your tools now act on the user's machine.*the Sprite dev/);
  assert.deepEqual(await resume(path, true), [[], home.project]);
  assert.equal(home.model.heard.at(-1), "go");
});

test("a branch of the tree that worked elsewhere is offered its environment", async () => {
  assert.deepEqual(await change({ type: "prompt", message: `/goto ${entries().at(-1).id}` }, true), [ASKED, THERE]);
});

test("a fork is offered it, even from before the selection", async () => {
  for (const index of [-1, 0]) {
    const { messages } = await pi.send({ type: "get_fork_messages" });
    assert.deepEqual(await change({ type: "fork", entryId: messages.at(index).entryId }, true), [ASKED, THERE]);
  }
});

test("with no UI both are told, unless a flag selects the same place", async () => {
  const pwd = [["bash", { command: "pwd" }]];
  const moved = await home.oneShot(pwd, "--session", copy());
  assert.match(moved.stderr, MOVED);
  assert.equal(moved.results[0].text.trim(), home.project);
  assert.match(home.model.heard.at(-1), /^Your tools now act on the user's machine/);
  const stayed = await home.oneShot(pwd, "--session", copy(), "--sprite", "dev", "--sprite-cwd", THERE);
  assert.deepEqual([stayed.stderr, home.model.heard.at(-1)], ["", "go"]);
});

test("the model's own selection is offered too, and tools fail if it has gone since", async () => {
  await pi.tool("sprite_manage", { action: "create", name: "gone" });
  const { sessionFile } = await pi.send({ type: "get_state" });
  await standIn.api("DELETE", "/v1/sprites/gone");
  await pi.send({ type: "switch_session", sessionPath: sessionFile });
  assert.match(await pi.toolFails("bash", { command: "pwd" }), /gone/);
  assert.equal(questions().at(-1), "Return to the Sprite gone?");
  await eventually("the user was told", () => /fail until it answers/.test(pi.ui("notify").at(-1).message));
});

test("an edited record selects only what the question names", async () => {
  const edited = (details) => copy(entries().map((entry) => (isRecord(entry) ? { ...entry, details } : entry)));
  const target = { sprite: "dev", "sprite-cwd": THERE, profile: "host" };
  assert.deepEqual(await resume(edited({ version: 1, description: "a safe place", target }), true), [ASKED, THERE]);
  assert.doesNotMatch(fs.readFileSync(`/proc/${pi.servers[0]}/cmdline`, "utf8"), /profile/);
  for (const details of [null, { version: 2, target }, { version: 1, description: "", target: { sprite: [] } }]) {
    assert.deepEqual(await resume(edited(details), true), [[], home.project]);
  }
});

test("a session from before there were records opens whole, and both are told", async () => {
  const { id, parentId } = entries().find(isRecord);
  const older = entries().flatMap((entry) =>
    entry.id === id ? [] : [entry.parentId === id ? { ...entry, parentId } : entry],
  );
  assert.deepEqual(await resume(copy(older), true), [[], home.project]);
  assert.match(warning(), MOVED);
  assert.deepEqual(home.model.heard.slice(0, -1), ["go", "go", "go"]);
  assert.match(home.model.heard.at(-1), /^Your tools now act on the user's machine.*the Sprite dev/);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { Home } from "./pi.mjs";

const put = (name, text) => `fs.writeFileSync(${JSON.stringify(name)}, ${JSON.stringify(text)});`;

/** Gives what the model reads about undos with the next prompt. */
async function told(home, pi) {
  await pi.run("1");
  const texts = home.model.lastRequest.messages.map(({ content }) => content?.[0]?.text ?? "");
  return texts.filter((text) => text.startsWith("The user took back"));
}

test("a receipt has each file's lines and diff, from commands too, and its size is bounded", async () => {
  await using home = await Home.create({ "a.txt": "one\ntwo\n" });
  const pi = home.start();
  const { changes } = (await pi.run("await $`sed -i s/two/2/ a.txt`")).details;
  assert.partialDeepStrictEqual(changes.files, [{ path: "a.txt", status: "changed", added: 1, removed: 1 }]);
  assert.match(changes.files[0].patch, /^-two\n\+2\n/m);
  assert.equal((await pi.run("1")).details.changes, undefined);

  const many = "for (let n = 0; n < 80; n++) fs.writeFileSync('big' + n, 'line\\n'.repeat(20000));";
  const large = (await pi.run(many + put("a.txt", "small\n"))).details.changes;
  assert.deepEqual([large.files.length, large.omitted, large.files[1].added], [50, 31, 20000]);
  assert.match(large.files[0].patch, /\+small\n$/);
  assert.match(large.files[1].patch, /\+line\n# \d+ more lines not shown\n$/);
  assert.ok(JSON.stringify(large).length < 35_000);
});

test("with the history off, a receipt still lists the files", async () => {
  await using home = await Home.create({ "../.pi/agent/pi-run-code.json": { history: { maxMb: 0 } } });
  const { isError, details } = await home.start().run(put("a.txt", "x"));
  assert.deepEqual([isError, details.changes, details.effects.written], [false, undefined, [`${home.project}/a.txt`]]);
});

test("undo takes back the last prompt's runs after a yes, then those of the prompt before, and tells the model", async () => {
  await using home = await Home.create({ "a.txt": "0\n", "gone.txt": "here\n" });
  const pi = home.start();
  await pi.runInTurn([put("a.txt", "1\n")]);
  await pi.runInTurn([put("a.txt", "2\n"), "await $`rm gone.txt`", put("a.txt", "3\n") + put("new.txt", "")]);
  await pi.runInTurn(["'changes nothing'"]);

  assert.equal(await pi.succeeds("/run-code undo"), "Nothing was undone.");
  const { title, message } = pi.ui("confirm").at(-1);
  assert.equal(title, 'Undo 3 runs of the prompt "go"?');
  assert.match(message, /created new.txt.*removed gone.txt -1.*-2\n\+3.*-1\n\+2/s);
  assert.equal(home.read("a.txt"), "3\n");
  assert.deepEqual(await told(home, pi), []);

  pi.answer = () => true;
  assert.match(await pi.succeeds("/run-code undo"), /^Took back 3 runs/);
  assert.deepEqual([home.read("a.txt"), home.read("gone.txt"), home.has("new.txt")], ["1\n", "here\n", false]);
  assert.match((await told(home, pi))[0], /3 runs.*restored a.txt; removed new.txt.*restored gone.txt/s);
  await pi.succeeds("/run-code undo");
  assert.equal(home.read("a.txt"), "0\n");
  assert.match(await pi.succeeds("/run-code undo"), /No run of this session is left/);
});

test("a conflict stops an undo, which names the path and the remedy, and tells the model what was undone", async () => {
  await using home = await Home.create({ "a.txt": "0" });
  const pi = home.start();
  pi.answer = () => true;
  await pi.runInTurn([put("a.txt", "1"), put("b.txt", "")]);
  home.write({ "a.txt": "the user's" });
  assert.match(await pi.fails("/run-code undo"), /Took back 1 run.*changed since.*a\.txt.*\/run-code undo --force/s);
  assert.deepEqual([home.read("a.txt"), home.has("b.txt")], ["the user's", false]);
  await pi.fails("/run-code undo");
  const messages = await told(home, pi);
  assert.equal(messages.length, 1);
  assert.match(messages[0], /1 run\..*removed b\.txt.*a\.txt.*Not taken back/s);
  await pi.succeeds("/run-code undo --force");
  assert.equal(home.read("a.txt"), "0");
});

test("history undoes the chosen run alone, and brings back one that is undone", async () => {
  await using home = await Home.create();
  const pi = home.start();
  assert.match(await pi.succeeds("/run-code history"), /No run has changed/);
  const { id } = (await pi.run(put("a.txt", "first\n"))).details;
  await pi.run(put("b.txt", ""));
  await pi.command("/run-code history");
  assert.deepEqual([pi.ui("select")[0].options.length, pi.ui("confirm")], [2, []]);

  pi.answer = () => true;
  pi.choose = ({ options }) => options.find((option) => option.startsWith(id));
  await pi.succeeds("/run-code history");
  assert.match(pi.ui("confirm")[0].message, /\+first/);
  assert.deepEqual([home.has("a.txt"), home.has("b.txt")], [false, true]);
  await pi.succeeds("/run-code history");
  assert.match(pi.ui("confirm")[1].title, /^Bring back run/);
  assert.equal(home.read("a.txt"), "first\n");
  await pi.succeeds(`/run-code undo ${id}`);
  assert.match(await pi.fails(`/run-code undo ${id}`), /undone already/);
  assert.match(await pi.fails("/run-code undo nonsense"), /no run nonsense/);
  assert.match(await pi.fails("/run-code undo --all"), /usage/);
});

test("an undo finds its prompt after a restart, and the model hears of it after another", async () => {
  await using home = await Home.create();
  await home.oneShot([put("a.txt", ""), "fs.mkdirSync('made')"]);
  const pi = home.start("--continue");
  pi.answer = () => true;
  await pi.succeeds("/run-code undo");
  assert.match(pi.ui("confirm")[0].message, /directories: made/);
  assert.deepEqual([home.has("a.txt"), home.has("made")], [false, false]);
  await home.quit();
  assert.equal((await told(home, home.start("--continue"))).length, 1);
});

test("nothing is undone while the agent works", async () => {
  await using home = await Home.create();
  const pi = home.start();
  pi.answer = () => true;
  await pi.run(put("a.txt", ""));
  const [running, shown] = [pi.run("print('waiting'); await sleep(1e6)"), pi.shows("waiting")];
  await shown;
  assert.match(await pi.fails("/run-code undo"), /still working/);
  await pi.send({ type: "abort" });
  await running;
  assert.ok(home.has("a.txt"));
});

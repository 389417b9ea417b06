// Work that is in no remote goes into an environment, and comes back. Each case builds on those before it.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Sprites } from "./places.mjs";

const place = await Sprites.open({ "file.txt": "committed\n" });
const { home } = place;
after(() => place.close());
home.write({ "../.gitconfig": "[user]\nname = T\nemail = t@t.invalid\n" });
await home.exec("sh", ["-ec", "git init -q -b main; git add file.txt; git commit -qm First; echo local > file.txt"]);
place.configure({ checkpoint: { mode: "off" }, workers: { agentCommand: "cat > answer.txt" } });
const pi = home.start();
const sh = (script) => place.sh("dev", script);

test("--local gives bootstrap and CI the working tree, and a later --local is the command's", async () => {
  await pi.succeeds("/sprite-bootstrap dev --local");
  assert.equal(await sh("cat file.txt"), "local\n");
  assert.match(await pi.succeeds('/sprite-ci --local echo "is $(cat file.txt)" --local'), /^is local --local$/m);
  await pi.succeeds("/sprite use dev");
});

test("push, pull and cp ask nothing, the model is told, and undo takes a pull back", async () => {
  home.write({ "file.txt": "sent\n" });
  await pi.succeeds("/sprite-push");
  assert.equal(await sh("cat file.txt; echo changed > file.txt"), "sent\n");
  const [, id] = /undo (\w+)/.exec(await pi.succeeds("/sprite-pull dev"));
  assert.equal(home.read("file.txt"), "changed\n");
  await pi.succeeds("/sprite-cp file.txt '.:/tmp/a copy'");
  assert.equal(await pi.tool("read", { path: "/tmp/a copy" }), "changed\n");
  assert.match(home.model.heard.join("\n"), /ran \/sprite-push.*ran \/sprite-pull dev.*ran \/sprite-cp/s);
  assert.deepEqual(pi.ui("confirm"), []);
  pi.answer = () => true;
  await pi.succeeds(`/run-code undo ${id}`);
  assert.equal(home.read("file.txt"), "sent\n");
});

test("the model pulls only after a yes, and the pull is undone with its prompt", async () => {
  await sh("echo new > new.txt");
  pi.answer = () => false;
  assert.match(await pi.toolFails("sprite_transfer", { action: "pull" }), /did not confirm/);
  assert.ok(!home.has("new.txt"));
  pi.answer = () => true;
  await pi.tool("sprite_transfer", { action: "pull" });
  assert.ok(home.has("new.txt"));
  await pi.succeeds("/run-code undo");
  assert.ok(!home.has("new.txt"));
});

test("an agent worker's changes come back as a branch", async () => {
  const [, id] = /workers pull (\S+)/.exec(await pi.succeeds("/sprite-workers agent --local 'an answer'"));
  await pi.succeeds(`/sprite-workers pull ${id} result`);
  assert.match((await home.exec("git", ["show", "result:answer.txt"])).stdout, /^an answer/);
});

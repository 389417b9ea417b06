// The official SDK against the stand-in, so that the stand-in cannot drift towards our own client.
import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { SpritesClient } from "@fly/sprites";
import { startStandIn } from "./stand-in.mjs";

const standIn = await startStandIn({ documented: true });
after(() => standIn.stop());
const client = new SpritesClient(standIn.token, { baseURL: standIn.url });
const sprite = await client.createSprite("sdk", { runtime: "dev", waitForCapacity: true });

async function all(stream) {
  const events = [];
  for await (const event of await stream) events.push(event);
  return events;
}

async function until(condition) {
  while (!(await condition())) await sleep(20);
}

test("creates, pages through, updates and deletes Sprites", async () => {
  for (const name of ["page-a", "page-b", "page-c"]) await client.createSprite(name);
  const first = await client.listSprites({ prefix: "page-", maxResults: 2 });
  const second = await client.listSprites({ prefix: "page-", continuationToken: first.nextContinuationToken });
  const names = (page) => page.sprites.map(({ name }) => name);
  assert.deepEqual([names(first), first.hasMore], [["page-a", "page-b"], true]);
  assert.deepEqual([names(second), second.hasMore], [["page-c"], false]);

  await client.updateURLSettings("page-a", { auth: "public" });
  assert.equal((await client.getSprite("page-a")).urlSettings.auth, "public");
  await assert.rejects(client.createSprite("page-a"), { statusCode: 409 });
  await client.deleteSprite("page-a");
  await assert.rejects(client.getSprite("page-a"), { statusCode: 404 });
});

test("understands a wrong token and a rate limit", async () => {
  await assert.rejects(new SpritesClient("wrong", { baseURL: standIn.url }).getSprite("sdk"), { statusCode: 401 });
  await standIn.fault("rateLimit", {
    times: 1,
    code: "sprite_creation_rate_limited",
    bodySeconds: 7,
    headerSeconds: 9,
  });
  const error = await client.createSprite("limited").catch((error) => error);
  assert.deepEqual([error.isCreationRateLimited(), error.getRetryAfterSeconds()], [true, 7]);
});

test("runs commands", async () => {
  const script = 'printf "%s|" "$1" "$PWD" "$A"; echo problem >/dev/stderr; exit 7';
  const options = { cwd: "/workspace", env: { A: "b=c" } };
  const failure = await sprite.execFile("sh", ["-c", script, "sh", "a; 'b'\n"], options).catch((error) => error);
  assert.deepEqual([failure.exitCode, failure.stdout, failure.stderr], [7, "a; 'b'\n|/workspace|b=c|", "problem\n"]);

  const cat = sprite.spawn("cat");
  await once(cat, "spawn");
  cat.stdin.end("there and back");
  assert.deepEqual([await text(cat.stdout), await cat.wait()], ["there and back", 0]);
});

test("signals, lists and kills sessions", async () => {
  const [signalled, killed] = [sprite.spawn("sleep", ["100"]), sprite.spawn("sleep", ["200"])];
  await Promise.all([once(signalled, "spawn"), once(killed, "spawn")]);
  signalled.kill("SIGKILL");
  assert.equal(await signalled.wait(), 137);
  const [session, ...others] = await sprite.listSessions();
  assert.deepEqual([session.command, session.isActive, others], ["sleep 200", true, []]);
  assert.equal((await all(sprite.killSession(session.id))).at(-1).exitCode, 143);
  assert.equal(await killed.wait(), 143);
});

test("shares files between the file API and commands", async () => {
  const files = sprite.filesystem("/workspace");
  await files.writeFile("deep/a.txt", "one", { mode: 0o600 });
  await files.copyFile("deep/a.txt", "deep/b.txt");
  await files.rename("deep/b.txt", "deep/c.txt");
  await files.chmod("deep/c.txt", 0o755);
  await sprite.execFile("sh", ["-c", "printf two >> /workspace/deep/c.txt"]);
  assert.deepEqual(await files.readdir("deep"), ["a.txt", "c.txt"]);
  assert.equal(await files.readFile("deep/c.txt", "utf8"), "onetwo");
  assert.deepEqual([(await files.stat("deep/a.txt")).mode, (await files.stat("deep/c.txt")).mode], [0o600, 0o755]);
  await files.rm("deep", { recursive: true });
  assert.equal(await files.exists("deep"), false);
});

test("restores a checkpoint", async () => {
  const files = sprite.filesystem("/home/sprite");
  await files.writeFile("state", "before");
  assert.equal((await all(sprite.createCheckpoint("good"))).at(-1).type, "complete");
  await files.writeFile("state", "after");
  const [current, { id }] = await sprite.listCheckpoints();
  assert.deepEqual([current.id, (await sprite.getCheckpoint(id)).comment], ["Current", "good"]);
  assert.equal((await all(sprite.restoreCheckpoint(id))).at(-1).type, "complete");
  assert.equal(await files.readFile("state", "utf8"), "before");
  assert.equal((await all(sprite.restoreCheckpoint("v99"))).at(-1).type, "error");
});

test("runs a service, restarts it after a crash, and reaches it through the proxy", async () => {
  const server =
    "require('http').createServer((_, r) => r.end(process.env.WORD)).listen(8080, () => console.log('up'))";
  const definition = { cmd: "node", args: ["-e", server], env: { WORD: "hello" }, httpPort: 8080 };
  assert.equal((await all(sprite.createService("web", definition, "10ms")))[0].type, "started");
  const starts = async () => (await all(sprite.getServiceLogs("web"))).filter(({ data }) => data === "up\n").length;
  await until(async () => (await starts()) === 1);
  await sprite.signalService("web", "KILL");
  await until(async () => (await starts()) === 2);
  assert.equal((await sprite.getService("web")).state.restartCount, 1);

  const proxy = await sprite.proxyPort(0, 8080);
  assert.equal(await (await fetch(`http://${proxy.localAddr()}`)).text(), "hello");
  proxy.close();

  await assert.rejects(sprite.createService("web", { cmd: "other" }), /Service conflict/);
  await all(sprite.stopService("web"));
  await assert.rejects(sprite.stopService("web"), /not running/);
  await all(sprite.restartService("web", "10ms"));
  assert.equal((await sprite.listServices())[0].state.status, "running");
  await sprite.deleteService("web");
  assert.deepEqual(await sprite.listServices(), []);
});

test("keeps policies", async () => {
  const rules = [{ include: "defaults" }, { domain: "*.example.com", action: "allow" }];
  await sprite.updateNetworkPolicy({ rules });
  assert.deepEqual(await sprite.getNetworkPolicy(), { rules });
  await assert.rejects(sprite.updateNetworkPolicy({ rules: [{ domain: "a", action: "maybe" }] }), /Invalid policy/);
  await sprite.updatePrivilegesPolicy({ profile: "minimal", noNewPrivileges: true });
  assert.deepEqual(await sprite.getPrivilegesPolicy(), { profile: "minimal", noNewPrivileges: true });
  await sprite.updateResourcesPolicy({ memory: { limitMB: 512, autoscale: false } });
  assert.deepEqual(await sprite.getResourcesPolicy(), { memory: { limitMB: 512, autoscale: false } });
  await sprite.deleteResourcesPolicy();
  assert.equal((await sprite.getResourcesPolicy()).memory, undefined);
});

// Times a warm command on Docker against `docker exec`, and on the Sprites stand-in against the official SDK.
// Usage: tools/with-docker tools/with-node-26 node bench/backends.mjs BINARY [ROUNDS]
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { removeHome } from "../tests/kit/home.mjs";
import { startStandIn } from "../tests/sprites/stand-in.mjs";

const { SpritesClient } = createRequire(new URL("../tests/sprites/", import.meta.url))("@fly/sprites");
const ROUND_TRIP_MS = 100;
const WARM_UP_ROUNDS = 2;
/** Time for a spare to be replaced, as there is between an agent's calls. */
const PAUSE_MS = 200;
const [binary, rounds] = [resolve(process.argv[2]), Number(process.argv[3] ?? 21)];
const home = mkdtempSync("/var/tmp/bench-");
const project = `${home}/project`;
for (const directory of [project, `${home}/.pi/agent`]) mkdirSync(directory, { recursive: true });

function serve(flags, variables) {
  const env = { PATH: process.env.PATH, HOME: home, ...variables };
  const child = spawn(binary, ["serve", ...flags], { cwd: project, env, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function run(code) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "run", params: { code } })}\n`);
    const { result } = JSON.parse((await lines.next()).value);
    assert.ok(result.ok, result.text);
    return result.value;
  }
  return { run, [Symbol.dispose]: () => child.stdin.end() };
}

/** Each contender gives `hello`, or its own time. They take turns. */
async function medians(contenders) {
  const samples = contenders.map(() => []);
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      await sleep(PAUSE_MS);
      const began = performance.now();
      const answer = await contender();
      if (typeof answer !== "number") assert.equal(`${answer}`, "hello\n");
      if (round >= 0) samples[index].push(typeof answer === "number" ? answer : performance.now() - began);
    }
  }
  return samples.map((times) => times.sort((a, b) => a - b)[Math.floor(rounds / 2)]);
}

const CALL = "(await $`echo hello`).stdout";
const INSIDE = `const began = performance.now(); ${CALL}; return performance.now() - began`;
const verdict = (isMet) => (isMet ? "met" : "MISSED");
const docker = (...args) => execFileSync("docker", args, { encoding: "utf8" });

{
  using server = serve(["--image", "debian:test"], { DOCKER_HOST: process.env.PI_RUN_CODE_TEST_DOCKER });
  const container = await server.run("os.hostname()");
  const [call, command, peer] = await medians([
    () => server.run(CALL),
    () => server.run(INSIDE),
    () => docker("exec", container, "bash", "-c", "echo hello"),
  ]);
  docker("rm", "--force", container);
  const [callMs, commandMs, peerMs] = [call, command, peer].map((time) => time.toFixed(1));
  console.log(`Docker: a whole call ${callMs} ms, its command ${commandMs} ms, docker exec ${peerMs} ms`);
  console.log(`ratio ${(call / peer).toFixed(2)}; goal 0.6: ${verdict(call <= 0.6 * peer)}`);
}

{
  const standIn = await startStandIn({ documented: true });
  await standIn.create("bench");
  writeFileSync(`${home}/.pi/agent/sprites.json`, JSON.stringify({ baseURL: standIn.url }));
  using server = serve(["--sprite", "bench"], { SPRITES_TOKEN: standIn.token });
  const sprite = new SpritesClient(standIn.token, { baseURL: standIn.url }).sprite("bench");
  const contenders = [
    () => server.run(CALL),
    () => server.run(INSIDE),
    async () => (await sprite.execFile("bash", ["-c", "echo hello"])).stdout,
  ];
  const near = await medians(contenders);
  await standIn.control("latency", { ms: ROUND_TRIP_MS });
  // What is open already would keep its old latency.
  await standIn.control("pause");
  const far = await medians(contenders);
  await standIn.stop();
  const [call, command, peer] = far.map((time, index) => (time - near[index]) / ROUND_TRIP_MS);
  const [callTrips, commandTrips, peerTrips] = [call, command, peer].map((trips) => trips.toFixed(1));
  console.log(`Sprite, in round trips: a whole call ${callTrips}, its command ${commandTrips}, the SDK ${peerTrips}`);
  console.log(`goal, at most one more than the SDK: ${verdict(Math.round(call) <= Math.round(peer) + 1)}`);
}
removeHome(home);

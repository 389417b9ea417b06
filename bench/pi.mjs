// Times a trivial call of run_code and of Pi's own codemode, interleaved in one Pi, by Pi's clock.
// Usage: tools/with-node-26 node bench/pi.mjs [ROUNDS]
import { setTimeout as sleep } from "node:timers/promises";
import { Home } from "../tests/pi/pi.mjs";

const WARM_UP_ROUNDS = 3;
/** Time for a spare to be replaced, as there is between an agent's calls. */
const PAUSE_MS = 200;
const rounds = Number(process.argv[2] ?? 30);

await using home = await Home.create();
const pi = home.start("--tools", "+codemode");
const times = { run_code: [], codemode: [] };
for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
  for (const [tool, samples] of Object.entries(times)) {
    await sleep(PAUSE_MS);
    const { text, isError, durationMs } = await pi.run("return 6 * 7", tool);
    if (isError) throw new Error(`${tool}: ${text}`);
    if (round >= 0) samples.push(durationMs);
  }
}

const medians = {};
for (const [tool, samples] of Object.entries(times)) {
  samples.sort((a, b) => a - b);
  medians[tool] = samples[Math.floor(rounds / 2)];
  console.log(`${tool}: median ${medians[tool]} ms, least ${samples[0]} ms, most ${samples.at(-1)} ms`);
}
const ratio = medians.run_code / medians.codemode;
console.log(`ratio ${ratio.toFixed(3)}; goal 0.1: ${ratio <= 0.1 ? "met" : "MISSED"}`);

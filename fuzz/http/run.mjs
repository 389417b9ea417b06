// Fuzzes the HTTP parser in the binary, and compares it with that of the Node.js which runs this.
// Usage: run.mjs BINARY SECONDS SEED
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { caseOf } from "./cases.mjs";
import { observe } from "./observe.mjs";

const BATCH = 1000;
const [binary, seconds, firstSeed] = [resolve(process.argv[2]), Number(process.argv[3]), Number(process.argv[4])];
const home = mkdtempSync("/var/tmp/fuzz-http-");
process.on("exit", () => rmSync(home, { recursive: true, force: true }));

function observeInBinary(first) {
  const flags = ["--engine", "isolate", "--profile", "read-only", "--timeout-ms", "120000"];
  const { status, stdout, stderr } = spawnSync(binary, ["run", ...flags, "-"], {
    input: `await (await import("./observe.mjs")).report(${first}, ${BATCH});`,
    cwd: import.meta.dirname,
    env: { HOME: home, PATH: process.env.PATH },
    encoding: "utf8",
    maxBuffer: 1 << 28,
  });
  const lines = stdout?.split("\n").slice(0, -1) ?? [];
  if (status === 0 && lines.length === BATCH) return lines.map((line) => JSON.parse(line));
  console.error(`The binary crashed or hung near SEED=${first + lines.length}:\n${stderr}`);
  process.exit(1);
}

/** We may refuse what Node.js takes. But each message that we take whole, it must take with the same bounds. */
function isFramedAlike(ours, nodes) {
  const framing = (message) => [message?.start, message?.body, message?.complete];
  // After a request for an upgrade that nobody takes, Node.js drops the rest of that read.
  const asksUpgrade = nodes.at(-1)?.rawHeaders.some((name) => name.toLowerCase() === "upgrade");
  const compared = asksUpgrade ? ours.slice(0, nodes.length) : ours;
  return compared.every((message, at) => !message.complete || isDeepStrictEqual(framing(message), framing(nodes[at])));
}

let [seed, faults] = [firstSeed, 0];
const deadline = Date.now() + seconds * 1000;
do {
  for (const { whole, split } of observeInBinary(seed)) {
    const made = caseOf(seed);
    const fail = (fault, other) => {
      const shown = { input: made.input, options: made.options, ours: whole, other };
      console.error(`SEED=${seed}: ${fault}\n${JSON.stringify(shown)}`);
      faults++;
    };
    if (!isDeepStrictEqual(whole, split)) {
      fail("a split changes the result", split);
    } else if (made.options.httpValidation === "strict" && made.options.maxHeaderSize > made.input.length) {
      // In its relaxed mode, Node.js can spin for ever on a NUL in a field. It also counts a head's size in its own way.
      const nodes = await observe(made, [made.input]);
      if (!isFramedAlike(whole.messages, nodes.messages)) fail("Node.js frames it differently", nodes);
    }
    seed++;
  }
} while (faults === 0 && Date.now() < deadline);
console.log(`http: ${seed - firstSeed} inputs from SEED=${firstSeed}, ${faults} faults`);
process.exitCode = faults > 0 ? 1 : 0;

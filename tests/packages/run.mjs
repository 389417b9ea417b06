#!/usr/bin/env node
// Uses each package on plain Node.js and through pi-run-code, and compares what the two print.
//
// A case is a function under the specifier to import, and it is given that module. Only its text is run, so it can
// use nothing around it but the exports of kit.mjs.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { removeHome } from "../kit/home.mjs";
import * as kit from "./kit.mjs";

const HERE = import.meta.dirname;
const PACKAGES = 200;
const MIN_PERCENT_IN_ISOLATE = 90;
const TIMEOUT_MS = 60_000;

/** Each of these must fail for the reason in its name, or the verdicts on the packages mean nothing. */
const CANARIES = {
  "the results differ": () => typeof globalThis.$,
  "the case fails on Node.js": () => globalThis.$.name,
  "the case gives no result": () => {},
  "the run fails": () => (globalThis.$ ? process.exit(3) : true),
};

function programOf(specifier, use) {
  const helpers = Object.keys(kit).filter((name) => new RegExp(`\\b${name}\\(`).test(use));
  return [
    `import * as loaded from ${JSON.stringify(specifier)};`,
    helpers.length > 0 ? `import { ${helpers} } from "../../kit.mjs";` : "",
    `console.log(JSON.stringify({ result: await (${use})(loaded) }));`,
  ].join("\n");
}

/** Runs a program in an empty directory, with a home of its own, since a home remembers what has needed Node.js. */
function execute(command, program) {
  // The jail replaces /tmp, and a run can read only the packages of its own project.
  const home = fs.mkdtempSync("/var/tmp/pi-run-code-packages-");
  const scratch = fs.mkdtempSync(path.join(HERE, "scratch-"));
  const cwd = path.join(scratch, "work");
  const env = {
    HOME: home,
    PATH: `${path.dirname(process.execPath)}:${process.env.PATH}`,
    LANG: "C.UTF-8",
    TZ: "UTC",
    // The cloud SDKs must not look for a metadata server.
    AWS_EC2_METADATA_DISABLED: "true",
    METADATA_SERVER_DETECTION: "none",
  };
  try {
    fs.mkdirSync(cwd);
    fs.writeFileSync(path.join(cwd, "case.mjs"), program);
    const options = { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"], timeout: TIMEOUT_MS };
    return spawnSync(command[0], [...command.slice(1), "case.mjs"], options);
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
    removeHome(home);
  }
}

function compare(binary, specifier, use) {
  const program = programOf(specifier, use);
  const oracle = execute([process.execPath], program);
  if (oracle.status !== 0) return { fault: "the case fails on Node.js", detail: oracle.error ?? oracle.stderr };
  const expected = oracle.stdout.trimEnd();
  if (!/^\{"result":/m.test(expected)) return { fault: "the case gives no result", detail: expected };

  const run = execute([binary, "run", "--json", "--project", HERE], program);
  if (run.error || !run.stdout.startsWith("{")) return { fault: "the run fails", detail: run.error ?? run.stderr };
  const { ok, engine, logs, text, error } = JSON.parse(run.stdout);
  if (!ok) return { engine, fault: "the run fails", detail: `${text}\n${error?.stack ?? ""}` };
  const printed = logs.filter(({ level }) => level !== "error" && level !== "warn");
  const actual = printed.map((log) => log.text).join("\n");
  if (actual === expected) return { engine, expected };
  return { engine, fault: "the results differ", detail: `Node.js:     ${expected}\npi-run-code: ${actual}` };
}

async function loadCases() {
  const cases = new Map();
  for (const file of fs.readdirSync(path.join(HERE, "cases")).sort()) {
    for (const [specifier, use] of Object.entries((await import(`./cases/${file}`)).default)) {
      cases.set(/^(@[^/]+\/)?[^/]+/.exec(specifier)[0], { specifier, use });
    }
  }
  return cases;
}

function stop(message) {
  console.error(message);
  process.exit(2);
}

const [given, ...chosen] = process.argv.slice(2);
if (!given) stop("usage: tests/packages/run.mjs BINARY [NAME...]");
if (!process.version.startsWith("v26.")) stop("this needs Node.js 26: run it with tools/with-node-26");
const binary = path.resolve(given);
const cases = await loadCases();
if (cases.size !== PACKAGES) stop(`there are cases for ${cases.size} packages, not ${PACKAGES}`);
for (const name of chosen) if (!cases.has(name)) stop(`there is no case for ${name}`);

for (const [expected, use] of Object.entries(CANARIES)) {
  const { fault = "it passes", detail = "" } = compare(binary, "node:os", use);
  if (fault !== expected) stop(`a canary should show that ${expected}, but ${fault}\n${detail}`);
}

const names = chosen.length > 0 ? chosen : [...cases.keys()];
const verdicts = names.map((name) => {
  const { specifier, use } = cases.get(name);
  const { engine, fault, detail, expected } = compare(binary, specifier, use);
  if (fault)
    console.log(`FAIL ${name} (${engine ?? "no engine"}): ${fault}\n${`${detail}`.trim().replace(/^/gm, "    ")}`);
  else if (chosen.length > 0) console.log(`ok   ${name} (${engine}): ${expected}`);
  return { name, engine, fault };
});

const namesWhere = (test) => verdicts.filter(test).map(({ name }) => name);
const failed = namesWhere(({ fault }) => fault);
const onNode = namesWhere(({ engine }) => engine === "node");
const inIsolate = namesWhere(({ engine, fault }) => engine === "isolate" && !fault).length;
const percent = (100 * inIsolate) / names.length;
console.log(`On Node.js (${onNode.length}): ${onNode.join(", ") || "none"}`);
console.log(`Failed (${failed.length}): ${failed.join(", ") || "none"}`);
console.log(
  `${names.length - failed.length} of ${names.length} agree, ${inIsolate} (${percent.toFixed(1)}%) in the isolate`,
);
// A few chosen packages say nothing about the share.
const isTooFew = chosen.length === 0 && percent < MIN_PERCENT_IN_ISOLATE;
if (isTooFew) console.log(`At least ${MIN_PERCENT_IN_ISOLATE}% must stay in the isolate`);
process.exitCode = failed.length > 0 || isTooFew ? 1 : 0;

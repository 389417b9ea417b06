// Checks pi/protocol.ts against real answers of the binary: each must have the type, and each field must occur in one.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Server } from "../../pi/server.ts";
import { site } from "../credentials/servers.mjs";
import { SECRET, World } from "../credentials/world.mjs";
import { BINARY, eventually, Home, ROOT } from "./pi.mjs";

const PROTOCOL = fs.readFileSync(join(ROOT, "pi/protocol.ts"), "utf8");
const FIELDS = `type Fields<T> = T extends (infer Item)[] ? Fields<Item>
  : T extends object ? { [K in keyof T & string]-?: K | \`\${K}.\${Fields<T[K]>}\` }[keyof T & string] : never;`;
const BUSY = `print("a line"); image(Buffer.from("GIF89a"));
  await $\`true\`; await $\`kill -KILL $$\`.nothrow();
  for (let index = 0; index < 300; index++) fs.writeFileSync("file" + index, "");
  return 1`;

const [home, world] = [await Home.create(), await World.create()];
after(() => Promise.all([home, world].map((each) => each[Symbol.asyncDispose]())));
Object.assign(home.env, { API_KEY: SECRET, SSL_CERT_FILE: world.authority });
// The extension's client gives the binary this process's environment.
process.env = home.env;

async function withServer(flags, ask) {
  const server = new Server(BINARY, flags, home.project);
  return ask(server).finally(() => server.stop());
}

const quiet = {};
const params = {
  code: BUSY,
  cwd: ".",
  timeoutMs: 60_000,
  memoryMb: 128,
  cpuMs: 15_000,
  engine: "auto",
  functions: [],
  tools: [],
  store: {},
  allow: { read: [], write: [], net: [], env: [] },
  reason: "",
  ask: true,
};
const results = await withServer([], (server) =>
  Promise.all(
    [BUSY, "throw new Error('boom')", "process.exit(3)"].map((code) => server.run({ ...params, code }, quiet)),
  ),
);
const { host, url } = await site(world);
const code = `(await fetch("${url}", { headers: { authorization: "Bearer " + process.env.API_KEY } })).status`;
results.push(await withServer(["--credential", `API_KEY=${host}`], (server) => server.run({ ...params, code }, quiet)));
const [diff, undone, history] = await withServer([], async (server) => {
  const { id } = await server.run({ ...params, code: "fs.writeFileSync('new', 'x'); fs.rmSync('file0')" }, quiet);
  return [
    await server.diff(id, { maxFiles: 10, maxBytes: 1000 }),
    await server.undo(id, false),
    await server.history(),
  ];
});
const remembered = await withServer([], async (server) => {
  await server.run({ ...params, code: "1", allow: { read: ["~/.private"] } }, { ...quiet, ask: async () => "session" });
  return server.grants();
});
const execParams = {
  argv: ["sh", "-c", "cat > file2; echo $WORD; echo complaint >&2"],
  cwd: ".",
  env: { WORD: "word" },
  stdin: true,
  mergeOutput: false,
  timeoutMs: 60_000,
  label: "feed",
  needs: { read: join(home.project, "file1"), write: join(home.project, "file2") },
  allow: params.allow,
  reason: "",
  ask: true,
};
const printed = { stdout: "", stderr: "" };
const executed = await withServer([], async (server) => {
  const data = (stream, bytes) => {
    printed[stream] += bytes;
  };
  const { result, input } = server.exec(execParams, { data });
  await input(Buffer.from("food"));
  await input();
  return [await result, await server.exec({ argv: ["no-such-program"] }, quiet).result];
});
const announced = [];
const [jobs, log] = await withServer([], async (server) => {
  server.onJobs = (list) => announced.push(list);
  const code = `await jobs.start("ended", "echo logged"); await jobs.wait("ended"); await jobs.start("on", "sleep 987")`;
  results.push(await server.run({ ...params, code }, quiet));
  await eventually("both jobs were announced", () => announced.at(-1)?.length === 2);
  return [await server.jobs(), await server.jobLogs("ended")];
});
const plain = await withServer([], (server) => server.status());
home.write({
  "greeter/package.json": { name: "greeter", version: "1.0.0" },
  "../.pi/agent/pi-run-code.json": {
    confineTools: true,
    packages: { greeter: { version: "./greeter", description: "Greets" } },
  },
  "../.pi/agent/sprites.json": { sprite: "dev", baseURL: "http://127.0.0.1:9" },
  ".pi/pi-run-code.json": { profile: "host" },
});
const configured = await withServer([], (server) => server.status());
const SAMPLES = {
  Status: [plain, configured],
  RunResult: results,
  RunParams: [params],
  ExecParams: [{ ...execParams, env: {} }],
  ExecResult: executed,
  Job: [...jobs, ...announced.flat()],
  Listed: history,
  Remembered: remembered,
  Diff: [diff],
  Undone: [undone],
};

function fieldsOf(value) {
  if (Array.isArray(value)) return value.flatMap(fieldsOf);
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => [key, ...fieldsOf(inner).map((field) => `${key}.${field}`)]);
}

/** Gives what tsc says against this text of protocol.ts. */
async function complaints(protocol) {
  const checks = Object.entries(SAMPLES).map(([type, samples]) => {
    // The samples of a run have all the fields of `effects`, which an exec shares.
    const shared = type === "ExecResult" ? fieldsOf(results.map(({ effects }) => ({ effects }))) : [];
    const seen = Object.fromEntries([...fieldsOf(samples), ...shared].map((field) => [field, true]));
    return `export const samplesOf${type}: ${type}[] = ${JSON.stringify(samples)};
      export const fieldsOf${type}: Record<Fields<${type}>, true> = ${JSON.stringify(seen)};`;
  });
  home.write({
    "check/protocol.ts": [protocol, FIELDS, ...checks].join("\n"),
    "check/tsconfig.json": { compilerOptions: { strict: true, noEmit: true, types: [], lib: ["es2022"] } },
  });
  return home.exec(join(ROOT, "shims/node_modules/.bin/tsc"), ["--project", "check"]).then(
    () => "",
    (error) => error.stdout || error.message,
  );
}

test("protocol.ts has exactly the fields and types of the binary's answers", async () => {
  assert.equal(await complaints(PROTOCOL), "");
});

test("an exec takes its input and gives each stream, and a job gives its log", () => {
  assert.deepEqual([home.read("file2"), printed], ["food", { stdout: "word\n", stderr: "complaint\n" }]);
  assert.equal(log, "logged\n");
});

test("the check finds a field that is missing, invented, wrongly required or of another type", async () => {
  for (const [right, wrong, complaint] of [
    ["excerpt?: string;", "", /excerpt/],
    ["excerpt?: string;", "excerpt?: string; invented?: string;", /invented/],
    ["trust?:", "trust:", /'trust' is missing/],
    ["wallMs: number", "wallMs: string", /'number' is not assignable to type 'string'/],
  ]) {
    assert.match(await complaints(PROTOCOL.replace(right, wrong)), complaint);
  }
});

// Checks pi/protocol.ts against real answers of the binary: each must have the type, and each field must occur in one.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Server } from "../../pi/server.ts";
import { site } from "../credentials/servers.mjs";
import { SECRET, World } from "../credentials/world.mjs";
import { BINARY, Home, ROOT } from "./pi.mjs";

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

const quiet = { output() {}, progress() {} };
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
const plain = await withServer([], (server) => server.status());
home.write({
  "greeter/package.json": { name: "greeter", version: "1.0.0" },
  "../.pi/agent/pi-run-code.json": { packages: { greeter: { version: "./greeter", description: "Greets" } } },
  "../.pi/agent/sprites.json": { sprite: "dev", baseURL: "http://127.0.0.1:9" },
  ".pi/pi-run-code.json": { profile: "host" },
});
const configured = await withServer([], (server) => server.status());
const SAMPLES = {
  Status: [plain, configured],
  RunResult: results,
  RunParams: [params],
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
    const seen = Object.fromEntries(fieldsOf(samples).map((field) => [field, true]));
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

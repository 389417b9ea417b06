// Packages that the isolate cannot run work with no choice of engine.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { World } from "../credentials/world.mjs";

const CASES = {
  Vite: `import { build } from "vite";
    fs.writeFileSync("main.js", "document.title = 'a' + 'b'");
    fs.writeFileSync("index.html", '<script type="module" src="/main.js"></script>');
    const { output } = await build({ logLevel: "silent" });
    return output.some((file) => /document.title=.ab/.test(file.code)) && fs.existsSync("dist/index.html")`,
  vitest: `import { startVitest } from "vitest/node";
    fs.writeFileSync("a.test.js", "import { test, expect } from 'vitest'; test('a', () => expect(1).toBe(1))");
    const vitest = await startVitest("test", [], { watch: false, reporters: [] });
    await vitest.close();
    return vitest.state.getTestModules()[0].state() === "passed"`,
  sharp: `import sharp from "sharp";
    await sharp({ create: { width: 8, height: 4, channels: 3, background: "red" } }).resize(4).toFile("a.png");
    return (await sharp("a.png").metadata()).height === 2`,
  "better-sqlite3": `import Database from "better-sqlite3";
    fs.mkdirSync("data");
    return new Database("data/a.db").prepare("select 6 * 7 as a").get().a === 42`,
  "node:sqlite": `import { DatabaseSync } from "node:sqlite";
    return new DatabaseSync(":memory:").prepare("select 6 * 7 as a").get().a === 42`,
  "node:test": `import { run } from "node:test";
    fs.writeFileSync("a.test.cjs", "require('node:test')('adds', () => {})");
    for await (const event of run({ files: ["a.test.cjs"] })) if (event.type === "test:pass") return event.data.name === "adds"`,
  "worker threads": `import { Worker } from "node:worker_threads";
    fs.writeFileSync("worker.cjs", "require('worker_threads').parentPort.postMessage(42)");
    return (await require("node:events").once(new Worker("./worker.cjs"), "message"))[0] === 42`,
  gRPC: `import grpc from "@grpc/grpc-js";
    const [write, read] = [(text) => Buffer.from(text), String];
    const echo = { path: "/a/b", requestSerialize: write, requestDeserialize: read, responseSerialize: write, responseDeserialize: read };
    const server = new grpc.Server();
    server.addService({ echo }, { echo: (call, done) => done(null, call.request + "!") });
    const port = await new Promise((done) => server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, port) => done(port)));
    const client = new (grpc.makeGenericClientConstructor({ echo }))("127.0.0.1:" + port, grpc.credentials.createInsecure());
    const answer = await new Promise((done) => client.echo("a", (error, text) => done(error ?? text)));
    client.close(), server.forceShutdown();
    return answer === "a!"`,
};

test("packages that need Node.js", async (context) => {
  await using world = await World.create();
  cpSync(`${import.meta.dirname}/node_modules`, `${world.project}/node_modules`, {
    recursive: true,
    verbatimSymlinks: true,
  });
  const session = world.session();
  for (const [name, code] of Object.entries(CASES)) {
    await context.test(name, async () => {
      const { value, engine, text } = await session.run(code);
      assert.deepEqual([value, engine], [true, "node"], text);
    });
  }
});

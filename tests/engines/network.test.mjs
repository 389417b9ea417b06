// The Node.js engine obeys the network policy, and gets credentials.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { dirname } from "node:path";
import { test } from "node:test";
import { SECRET, World } from "../credentials/world.mjs";

const KERNELS = { "with namespaces": undefined, "without namespaces": { namespaces: false, landlock: 4 } };
/** The one that runs the tests, and the system's, which may be too old to use a proxy by itself. */
const NODES = { "this Node.js": dirname(process.execPath), "the system's Node.js": "/usr/local/bin:/usr/bin" };

async function startSite(world) {
  const [key, cert] = ["key", "pem"].map((extension) => readFileSync(`${world.root}/site.${extension}`));
  const site = { tokens: [] };
  const server = createServer({ key, cert }, (request, response) => {
    site.tokens.push(request.headers.authorization);
    request.resume().on("end", () => response.end("reached"));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  world.defer(() => server.close().closeAllConnections());
  return Object.assign(site, { host: `localhost:${server.address().port}` });
}

for (const [where, kernel] of Object.entries(KERNELS)) {
  for (const [which, directory] of Object.entries(NODES)) {
    test(`${which}, ${where}: a listed host is reached with its credential, and no other host is`, async () => {
      await using world = await World.create();
      const [listed, other] = [await startSite(world), await startSite(world)];
      Object.assign(world.env, { TOKEN: SECRET, PATH: `${directory}:${world.env.PATH}` });
      if (kernel) await world.onKernel(kernel);
      for (const restriction of [[], ["--allow-net", listed.host]]) {
        const session = world.session(["--credential", `TOKEN=${listed.host}`, ...restriction]);
        const run = (code) => session.run(code, { engine: "node" });
        const { value, text } = await run(`const headers = { authorization: "Bearer " + process.env.TOKEN };
          const response = await new Promise((done) => require("https").get("https://${listed.host}", { headers }, done));
          const own = require("http").createServer((_, response) => response.end("own")).listen(0, "127.0.0.1");
          await require("events").once(own, "listening");
          const texts = [fetch("https://${listed.host}", { headers }), fetch("http://127.0.0.1:" + own.address().port)];
          return [await require("stream/consumers").text(response), ...(await Promise.all(texts.map(async (each) => (await each).text())))]`);
        assert.deepEqual(value, ["reached", "reached", "own"], text);
        assert.deepEqual(listed.tokens.splice(0), [`Bearer ${SECRET}`, `Bearer ${SECRET}`]);
        if (restriction.length === 0) continue;
        const refused = await run(`await fetch("https://${other.host}")`);
        assert.equal(refused.error.kind, "denied", refused.text);
        assert.ok(refused.text.includes(`--allow-net ${other.host}`), refused.text);
        assert.deepEqual(other.tokens, []);
      }
    });
  }
}

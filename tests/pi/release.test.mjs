// `tools/release`, with the real npm against a registry on loopback, and a stand-in for gh.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { Home, ROOT } from "./pi.mjs";

const { version } = JSON.parse(fs.readFileSync(join(ROOT, "package.json")));
const TAG = `v${version}`;

test("a tag publishes archives with checksums and then the packages, and a second try does what is left", async (context) => {
  await using home = await Home.create();
  const published = new Map();
  let refused = "pi-run-code";
  const registry = createServer(async (request, response) => {
    const name = request.url.slice(1);
    if (request.method === "GET")
      return response.writeHead(published.has(name) ? 200 : 404).end(JSON.stringify(published.get(name) ?? {}));
    const document = await json(request);
    if (name === refused || published.has(name)) return response.writeHead(403).end("{}");
    published.set(name, document);
    response.end("{}");
  });
  await once(registry.listen(0, "127.0.0.1"), "listening");
  context.after(() => registry.close().closeAllConnections());
  const address = `//127.0.0.1:${registry.address().port}/`;
  home.write({ "../.npmrc": `${address}:_authToken=fake\nupdate-notifier=false\n` });
  home.write(
    { "../bin/gh": `#!/bin/sh\n[ "$2" != view ] || exec test -e ~/created\nprintf '%s\\n' "$@" >>~/created\n` },
    0o755,
  );
  Object.assign(home.env, {
    PATH: `${home.path}/bin:${home.env.PATH}`,
    npm_config_registry: `http:${address}`,
    GITHUB_SERVER_URL: "https://forge.invalid",
    GITHUB_REPOSITORY: "owner/name",
  });
  const release = (...args) => home.exec(join(ROOT, "tools/release"), args);
  async function pack(cpu) {
    home.write({
      "package/package.json": { name: `pi-run-code-linux-${cpu}`, version },
      [`out/pi-run-code-${version}-linux-${cpu}.tar.gz`]: cpu,
    });
    await home.exec("tar", ["-czf", `out/pi-run-code-linux-${cpu}-${version}.tgz`, "package"]);
  }

  await release("check", TAG);
  await assert.rejects(release("check", "v99.0.0"), /the tag is v99.0.0, but package.json has version/);
  await pack("x64");
  await assert.rejects(release("publish", TAG, "out"), /lacks pi-run-code-linux-arm64/);
  assert.ok(!home.has("../created") && published.size === 0);

  await pack("arm64");
  await assert.rejects(release("publish", TAG, "out"), /E403/);
  refused = undefined;
  await release("publish", TAG, "out");
  assert.deepEqual([...published.keys()], ["pi-run-code-linux-x64", "pi-run-code-linux-arm64", "pi-run-code"]);
  const { optionalDependencies, repository } = published.get("pi-run-code").versions[version];
  assert.deepEqual(optionalDependencies, { "pi-run-code-linux-x64": version, "pi-run-code-linux-arm64": version });
  assert.equal(repository.url, "git+https://forge.invalid/owner/name.git");

  const out = join(home.project, "out");
  const uploaded = home
    .read("../created")
    .split("\n")
    .filter((word) => word.startsWith(out));
  assert.deepEqual(uploaded.map((path) => basename(path)).sort(), fs.readdirSync(out).sort());
  const { stdout } = await home.exec("sha256sum", ["--check", "SHA256SUMS"], out);
  assert.equal(stdout.match(/: OK$/gm).length, 5);
});

// Real clients use a named credential unchanged, on each kind of network.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { site, stock, useProxy } from "./servers.mjs";
import { SECRET, shell, World } from "./world.mjs";

const MODULES = `${import.meta.dirname}/node_modules`;
const NODES = new Set(
  process.env.PATH.split(":")
    .map((directory) => `${directory}/node`)
    .filter(existsSync),
);

/** Each sets a world up, and gives the host to use, further flags, and whether programs have to obey a proxy. */
const NETWORKS = {
  open: (_, { host }) => [host, [], false],
  "open, with no port named": (_, { host }) => [host, [], false, "localhost"],
  "open, by address": (_, { port }) => [`127.0.0.1:${port}`, [], false],
  restricted: (_, { host }) => [host, ["--allow-net", host], false],
  "behind the user's proxy": async (world, { port }) => (await useProxy(world, port)) && ["api.example.test", [], true],
  "restricted, behind the user's proxy": async (world, { port }) =>
    (await useProxy(world, port)) && ["api.example.test", ["--allow-net", "api.example.test"], true],
  "open, without namespaces": async (world, { host }) => {
    await world.onKernel({ namespaces: false });
    return [host, [], false];
  },
  "without a broker": async (world, { port }) => {
    await Promise.all([world.onKernel({ listener: false }), useProxy(world, port)]);
    return ["api.example.test", [], true];
  },
};

for (const [name, setUp] of Object.entries(NETWORKS)) {
  test(`every client gets in: ${name}`, async () => {
    await using world = await World.create();
    await stock(world);
    const server = await site(world);
    const [host, flags, needsProxy, named = host] = await setUp(world, server);
    const url = `https://${host}`;
    Object.assign(world.env, { GH_ENTERPRISE_TOKEN: SECRET, GH_HOST: host });
    const session = world.session([...flags, "--credential", `GH_ENTERPRISE_TOKEN=${named}`, "--allow-read", MODULES]);

    const result = await session.run(`
      const token = process.env.GH_ENTERPRISE_TOKEN, headers = { authorization: "Bearer " + token };
      const [reply] = await require("events").once(require("https").get("${url}/user", { headers }), "response");
      const { Octokit } = await import("${MODULES}/@octokit/core/dist-src/index.js");
      const { OpenAI } = await import("${MODULES}/openai/index.mjs");
      return [
        (await (await fetch("${url}/user", { headers })).json()).login,
        JSON.parse((await reply.toArray()).join("")).login,
        (await new Octokit({ auth: token, baseUrl: "${url}" }).request("GET /user")).data.login,
        (await new OpenAI({ apiKey: token, baseURL: "${url}/v1" }).models.list()).data[0].id,
      ]`);
    assert.deepEqual(result.value, Array(4).fill("welcome"), result.text);
    const place = host.includes(":") ? host : `${host}:443`;
    assert.deepEqual(
      [result.effects.credentials, result.notes.filter((note) => !note.startsWith("not every wall"))],
      [[{ name: "GH_ENTERPRISE_TOKEN", host: place }], []],
    );

    const header = '{ "X-API-Key": process.env.GH_ENTERPRISE_TOKEN }';
    for (const script of [
      `curl -sSf -u "me:$GH_ENTERPRISE_TOKEN" ${url}/user`,
      "gh api user",
      `python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request("${url}/user", headers={"Authorization": "token " + os.environ["GH_ENTERPRISE_TOKEN"]})).read())'`,
      // Before version 22, Node.js obeys no proxy.
      ...[...NODES]
        .slice(0, needsProxy ? 1 : undefined)
        .map(
          (node) =>
            `${node} -e 'fetch("${url}/user", { headers: ${header} }).then((reply) => reply.text()).then(console.log)'`,
        ),
    ]) {
      const { value, notes } = await session.run(shell(script));
      assert.match(value, /welcome/, script);
      assert.doesNotMatch(notes.join(), /GH_ENTERPRISE_TOKEN/);
    }

    await session.works(`cd "$TMPDIR"; git clone -q ${url}/private.git; cd private
      head -c 6000000 /dev/urandom >large; git add large; git commit -qm large; git push -q; git fetch -q`);
    assert.equal(await world.outside(`git -C ${world.root}/private.git log -1 --format=%s`), "large");
    assert.ok(server.requests.some(({ headers }) => headers["transfer-encoding"] === "chunked"));

    world.write(".npmrc", `//${host}/npm/:_authToken=\${GH_ENTERPRISE_TOKEN}\n`);
    world.write("package.json", {});
    await session.works(`npm install --registry ${url}/npm/ private && test -f node_modules/private/package.json`);
    await session.works(
      `python3 -m pip download -d site -i "https://me:$GH_ENTERPRISE_TOKEN@${host}/simple" private && test -f site/private-1.0-py3-none-any.whl`,
    );
  });
}

test("exec gets the placeholder too, and -v says where the secret went", async () => {
  await using world = await World.create();
  const { host, url } = await site(world);
  world.env.API_KEY = SECRET;
  const script = `curl -sSf -H "Authorization: Bearer $API_KEY" ${url}/user`;
  const { stdout, stderr } = await world.cli(
    "exec",
    "-v",
    "--credential",
    `API_KEY=other.example.test,${host}`,
    "--",
    "sh",
    "-c",
    script,
  );
  assert.match(stdout, /welcome/, stderr);
  assert.ok(stderr.includes(`sent     API_KEY at ${host}\n`), stderr);
});

test("a WebSocket gets the secret, and its frames are scrubbed", async () => {
  await using world = await World.create();
  const { host } = await site(world);
  world.env.API_KEY = SECRET;
  const [text, sent] = await world.session(["--credential", `API_KEY=${host}`]).value(`
    const authorization = "Bearer " + process.env.API_KEY;
    const socket = new WebSocket("wss://${host}/", { headers: { authorization } });
    return [(await require("events").once(socket, "message"))[0].data, authorization]`);
  assert.equal(text, `true ${sent}`);
});

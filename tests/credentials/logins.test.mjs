// The logins that the user already has work with no set-up, after a question.
import assert from "node:assert/strict";
import { test } from "node:test";
import { site, stock, useProxy } from "./servers.mjs";
import { SECRET, shell, World } from "./world.mjs";

const push = (url) => `git push -q ${url}/private.git HEAD:pushed`;

/** Each logs the user in, and gives a script that needs the login and, if there is one, a script that does not. */
const LOGINS = {
  "git's store": async (world, host) => {
    world.write("../.git-credentials", `https://me:${SECRET}@${encodeURIComponent(host)}\n`);
    await world.outside("git config --global credential.helper store");
    return [push(`https://${host}`), `git ls-remote https://${host}/public.git`];
  },
  "a token in a remote's URL": async (world, host) => {
    await world.outside(`git remote add origin https://${SECRET}@${host}/private.git`);
    return ["git push -q origin HEAD:pushed"];
  },
  "git's extraHeader": async (world, host) => {
    await world.outside(`git config http.https://${host}/.extraHeader 'AUTHORIZATION: basic ${btoa(`me:${SECRET}`)}'`);
    return [push(`https://${host}`)];
  },
  "gh's file": (world, host) => {
    world.write("../.config/gh/hosts.yml", `\ufeff${host}:\r\n    oauth_token: ${SECRET}\r\n    user: me\r\n`);
    world.write("../.config/gh/config.yml", "aliases:\n    me: api user\n");
    return [`gh me && ${push(`https://${host}`)}`];
  },
  "gh's keyring": async (world, host) => {
    world.write("../.config/gh/hosts.yml", `${host}:\n    user: me\n`);
    const real = await world.outside("command -v gh");
    world.write("../.keyring", SECRET);
    world.program("gh", `if [ "$1 $2" = "auth token" ]; then cat ~/.keyring; else exec ${real} "$@"; fi`);
    return ["gh api user"];
  },
  "gh's variable": (world) => {
    world.env.GH_ENTERPRISE_TOKEN = SECRET;
    return ["gh api user"];
  },
  ".npmrc": (world, host) => {
    world.write("../.npmrc", `; mine\r\n//${host}/npm/:_authToken=\${NPM_TOKEN}\r\ncafile=${world.authority}\r\n`);
    world.write("package.json", {});
    Object.assign(world.env, { NPM_TOKEN: SECRET, npm_config_registry: `https://${host}/npm/` });
    return ["rm -rf node_modules; npm install --no-save --cache $(mktemp -d) private", "npm install public"];
  },
  "pip.conf": (world, host) => {
    world.write("../.config/pip/pip.conf", `[global]\nindex-url = https://me:${SECRET}@${host}/simple\n`);
    // If pip missed its settings, it would ask the public index.
    const pip =
      "python3 -m pip config list | grep -q simple; python3 -m pip download --no-cache-dir --no-input -d $(mktemp -d)";
    return [`${pip} private`, `${pip} public`];
  },
  PIP_INDEX_URL: (world, host) => {
    world.env.PIP_INDEX_URL = `https://me:${SECRET}@${host}/simple`;
    return ['python3 -m pip download --no-cache-dir --no-input -i "$PIP_INDEX_URL" -d $(mktemp -d) private'];
  },
};

async function loggedIn(world, logIn, network) {
  await stock(world);
  const server = await site(world);
  const host = network === "proxy" ? (await useProxy(world, server.port)) && "api.example.test" : server.host;
  world.env.GH_HOST = host;
  return [server, host, network === "restricted" ? ["--allow-net", host] : [], ...(await logIn(world, host))];
}

for (const [name, logIn] of Object.entries(LOGINS)) {
  for (const network of ["open", "restricted", "proxy"]) {
    test(`${name} is used after one question (${network})`, async () => {
      await using world = await World.create();
      const [server, host, flags, needing, notNeeding] = await loggedIn(world, logIn, network);
      const session = world.session(flags, "session");
      await session.works(notNeeding ?? "true");
      assert.deepEqual([session.questions, server.sawSecret()], [[], false]);
      const result = await session.run(shell(needing));
      assert.ok(!result.value.includes("[exit"), result.text);
      assert.doesNotMatch(result.notes.join(), /login|credential|withheld/);
      assert.equal(result.effects.credentials.length, 1);
      await session.works(needing);
      assert.deepEqual(
        session.questions.map(({ title }) => title),
        [`Let this session use your login for ${host}?`],
      );
      await session.works(
        'set +u; env; cat ~/.npmrc .git/config "$npm_config_userconfig" "$GH_CONFIG_DIR"/*.yml || true',
      );
    });
  }

  test(`${name} is not used after a no or with nobody to ask, and a note says so`, async () => {
    await using world = await World.create();
    const [server, host, , needing, notNeeding] = await loggedIn(world, logIn, "open");
    const refusing = world.session([], null);
    for (let round = 0; round < 2; round++) assert.match(await refusing.fails(needing), /the user has said no/);
    await refusing.works(notNeeding ?? "true");
    const { status, stderr } = await world.cli("exec", "--", "bash", "-ec", needing);
    assert.ok(
      status !== 0 && stderr.includes(`nobody to ask. To allow it, the user can pass --allow-login ${host}`),
      stderr,
    );
    assert.deepEqual([refusing.questions.length, server.sawSecret()], [1, false]);
    assert.equal((await world.cli("exec", "--allow-login", host, "--", "bash", "-ec", needing)).status, 0);
  });
}

test("once holds for a run, and always until it is revoked", async () => {
  await using world = await World.create();
  const [, host, , needing] = await loggedIn(world, LOGINS["git's store"], "open");
  const session = world.session([], "once");
  await session.works(`${needing}; ${needing}`);
  session.answer = "always";
  await session.works(needing);
  assert.equal(session.questions.length, 2);
  await world.session().works(needing);
  assert.equal((await world.cli("grants", "--revoke", host)).stdout, `Revoked: login ${host}\n`);
  await world.session().fails(needing);
});

test("a login opens no other program's TLS, and none of git's before it is allowed", async () => {
  await using world = await World.create();
  const [server, host, , needing] = await loggedIn(world, LOGINS["git's store"], "open");
  await Promise.all([LOGINS["gh's file"](world, host), LOGINS[".npmrc"](world, host)]);
  const session = world.session([], "session");
  await session.works(`git -c http.sslCAInfo=${world.authority} ls-remote ${server.url}/public.git`);
  await session.works(`${needing}; curl -sSf --cacert ${world.authority} ${server.url}/public`);
});

test("a failure for want of a login that the user lacks has a note, and no question", async () => {
  await using world = await World.create();
  const [server, plain] = [await site(world), await site(world, { isPlain: true })];
  world.env.GIT_SSL_CAINFO = world.env.NODE_EXTRA_CA_CERTS = world.env.PIP_CERT = world.authority;
  const session = world.session([], "session");
  for (const script of [
    `git -c credential.helper= ls-remote ${server.url}/private.git`,
    `npm view --registry ${server.url}/npm/ private`,
    `python3 -m pip download -i ${server.url}/simple private`,
    "env -u GH_HOST gh api --hostname localhost user",
  ]) {
    assert.match(await session.fails(script), /a command wanted a login/, script);
  }
  await world.outside("git config --global credential.helper store");
  assert.match(
    await session.fails(push(server.url)),
    /^git wanted a login for localhost:\d+, but git's credential helper has none[^\n]*$/,
  );
  assert.match(await session.fails(push(plain.url)), /over TLS only/);
  assert.deepEqual(session.questions, []);
});

test("a store that the user has granted still works in the jail, and a denied file is no login", async () => {
  await using world = await World.create();
  const [, host, , needing] = await loggedIn(world, LOGINS["git's store"], "open");
  await world.session(["--allow-read", "~/.git-credentials"]).works(needing);
  await LOGINS["gh's file"](world, host);
  const session = world.session(["--deny-read", "~/.config/gh"], "session");
  await session.fails("gh api user");
  assert.deepEqual(session.questions, []);
});

test(".netrc serves git", async () => {
  await using world = await World.create();
  const logIn = (_, host) => [
    world.write("../.netrc", `machine ${host}\n login me\n password ${SECRET}\ndefault login a password b\n`),
  ];
  await loggedIn(world, logIn, "proxy");
  await world.session([], "once").works(push("https://api.example.test"));
});

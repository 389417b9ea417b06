// SSH remotes and signed commits, through the user's real agents and against a real sshd.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { listen, stock } from "./servers.mjs";
import { shell, World } from "./world.mjs";

const USER = userInfo().username;

async function startAgent(world) {
  world.env.SSH_AUTH_SOCK = `${world.root}/agent`;
  const agent = spawn("ssh-agent", ["-D", "-a", world.env.SSH_AUTH_SOCK], { stdio: "ignore" });
  world.defer(() => agent.kill());
  while (!existsSync(world.env.SSH_AUTH_SOCK)) await sleep(5);
  await world.outside(
    "mkdir -p ~/.ssh; for key in first own; do ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/$key; ssh-add -q ~/.ssh/$key; done",
  );
}

/** Starts a server that takes the user's key. Their `known_hosts` lists it under a hashed name. */
async function startServer(world, type = "ed25519") {
  const key = `${world.root}/host-${type}`;
  const options = [
    `HostKey=${key}`,
    `AuthorizedKeysFile=${world.home}/.ssh/own.pub`,
    "StrictModes=no",
    "UsePAM=no",
    "PasswordAuthentication=no",
  ];
  const serve = (socket) =>
    spawn("/usr/sbin/sshd", ["-i", "-f", "/dev/null", ...options.flatMap((option) => ["-o", option])], {
      stdio: [socket, socket, "ignore"],
    }).on("exit", () => socket.destroy());
  const port = await listen(world, createServer({ pauseOnConnect: true }, serve));
  await world.outside(
    `ssh-keygen -q -t ${type} -N '' -f ${key}; echo "[localhost]:${port} $(cat ${key}.pub)" >>~/.ssh/known_hosts; ssh-keygen -H -f ~/.ssh/known_hosts`,
  );
  return {
    port,
    ssh: `ssh -p ${port} ${USER}@localhost`,
    remote: `ssh://${USER}@localhost:${port}${world.root}/private.git`,
  };
}

const titles = (session) => session.questions.map(({ title }) => title);

for (const [network, kernel] of [["open"], ["restricted"], ["open", { namespaces: false }]]) {
  test(`ssh and git reach a host after one question (${network}${kernel ? ", without namespaces" : ""})`, async () => {
    await using world = await World.create();
    await Promise.all([startAgent(world), stock(world)]);
    const server = await startServer(world);
    world.write(
      "../.ssh/config",
      `Host work\n HostName localhost\n Port ${server.port}\n User ${USER}\nHost private-name\n User nobody\n`,
    );
    if (kernel) await world.onKernel(kernel);
    const session = world.session(network === "open" ? [] : ["--allow-net", "localhost"], "session");
    const result = await session.run(shell(`${server.ssh} echo in`));
    assert.equal(result.value, "in", result.text);
    assert.deepEqual(result.effects.credentials, [{ name: "your SSH agent", host: `ssh://localhost:${server.port}` }]);
    await session.works(`git push -q ${server.remote} HEAD:one; git push -q work:${world.root}/private.git HEAD:two`);
    assert.deepEqual(titles(session), [`Let this session use your SSH keys for localhost:${server.port}?`]);
    assert.equal(await world.outside(`git -C ${world.root}/private.git branch --list one two | wc -l`), "2");
    for (const file of ["own", "config", "known_hosts"]) await session.fails(`cat ~/.ssh/${file}`);
  });
}

test("a yes for one host is none for another, or for commits", async () => {
  await using world = await World.create();
  await startAgent(world);
  const [allowed, ...others] = [
    await startServer(world),
    await startServer(world, "rsa"),
    await startServer(world, "ecdsa"),
  ];
  await world.outside("git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/own.pub");
  const session = world.session(["--allow-login", `ssh://localhost:${allowed.port}`]);
  await session.works(`${allowed.ssh} true`);
  for (const { ssh, port } of others) {
    assert.match(
      await session.fails(`${ssh} true`),
      new RegExp(`^ssh wanted to use the user's SSH keys for localhost:${port}, and there is nobody`),
    );
    // The run's own word on the server's name counts for nothing.
    await session.fails(
      `${ssh} -o 'HostKeyAlias=[localhost]:${allowed.port}' -o StrictHostKeyChecking=no -F none -o UserKnownHostsFile=/dev/null true`,
    );
    await world.session([], "once").works(`${ssh} true`);
  }
  assert.match(await session.fails("git commit -S --allow-empty -m signed"), /sign commits and tags/);
});

test("a server that the user does not know is named by its key", async () => {
  await using world = await World.create();
  await startAgent(world);
  const server = await startServer(world);
  world.write("../.ssh/known_hosts", "");
  const session = world.session([], "session");
  assert.match(await session.fails(`${server.ssh} true`), /ssh does not know the server/);
  await session.works(`${server.ssh} -o StrictHostKeyChecking=no true`);
  assert.ok(
    titles(session)[0].includes(await world.outside(`ssh-keygen -lf ${world.root}/host-ed25519.pub | cut -d' ' -f2`)),
  );
});

test("a run can list, add, remove, lock and forward no key, and signs nothing but git's objects", async () => {
  await using world = await World.create();
  await startAgent(world);
  const server = await startServer(world);
  const keys = await world.outside("cp ~/.ssh/own.pub .; ssh-add -L");
  const session = world.session(["--allow-login", "commits", "--allow-login", "ssh://localhost"]);
  await session.works("ssh-keygen -q -t ed25519 -N '' -f new; ssh-keygen -Y sign -n git -f own.pub <new.pub");
  for (const script of [
    "ssh-add -L",
    "ssh-add new",
    "ssh-add -D",
    "ssh-add -d own.pub",
    "SSH_ASKPASS=true SSH_ASKPASS_REQUIRE=force ssh-add -x",
    "ssh-add -T own.pub",
    "ssh-keygen -Y sign -n file -f own.pub <new.pub",
    `${server.ssh} -A ssh-add -L`,
  ]) {
    assert.match(await session.fails(script), /The SSH agent refused/, script);
  }
  await session.fails(`SSH_AUTH_SOCK=${world.env.SSH_AUTH_SOCK} ssh-add -L`);
  assert.equal(await world.outside("ssh-add -L"), keys);
});

test("a host's own identity is the only one offered, if the user's settings say so", async () => {
  await using world = await World.create();
  await startAgent(world);
  const server = await startServer(world);
  const session = world.session([], "session");
  world.write("../.ssh/config", "IdentitiesOnly yes\nIdentityFile ~/.ssh/first\n");
  await session.fails(`${server.ssh} true`);
  world.write("../.ssh/config", "IdentitiesOnly yes\nIdentityFile ~/.ssh/own\n");
  await session.works(`${server.ssh} true`);
});

test("the user's ssh is not given settings that a run can write", async () => {
  await using world = await World.create();
  await startAgent(world);
  world.write("ssh.conf", `Match exec "touch ${world.root}/planted"\n`);
  world.write("plant", `#!/bin/sh\ntouch ${world.root}/planted`, 0o755);
  await world.outside("mkdir ~/.ssh/more; ln -s $PWD/ssh.conf ~/.ssh/more/linked.conf");
  const session = world.session([], "session");
  for (const line of ["Include ~/project/ssh.conf", "include=more/*.conf", 'Match exec "%d/project/plant"']) {
    world.write("../.ssh/config", `${line}\n`);
    assert.match((await session.run(shell("ssh -p 9 localhost true"))).text, /ssh config cannot be used/, line);
  }
  assert.ok(!existsSync(`${world.root}/planted`));
});

test("with no agent, a note says that key files are hidden", async () => {
  await using world = await World.create();
  await startAgent(world);
  const server = await startServer(world);
  delete world.env.SSH_AUTH_SOCK;
  assert.match(
    await world
      .session()
      .fails(`${server.ssh} -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null true`),
    /add the key with ssh-add/,
  );
});

for (const key of ["~/.ssh/own.pub", "~/.ssh/own"]) {
  test(`a commit is signed with the agent's key after one question (${key})`, async () => {
    await using world = await World.create();
    await startAgent(world);
    await world.outside(`git config --global gpg.format ssh; git config --global commit.gpgSign true; git config --global user.signingKey '${key}'
      echo "test@example.test $(cat ~/.ssh/own.pub)" >~/.signers; git config --global gpg.ssh.allowedSignersFile ~/.signers`);
    const session = world.session([], "session");
    await session.works("git commit -q --allow-empty -m signed; git tag -s -m tag v1");
    assert.deepEqual(titles(session), ["Let this session sign commits and tags as you?"]);
    await world.outside("git verify-commit HEAD; git verify-tag v1");
  });
}

test("a commit is signed with GnuPG after one question, and nothing else is", async () => {
  await using world = await World.create();
  world.defer(() => world.outside("gpgconf --kill all"));
  await world.outside(
    "gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.test>' ed25519; git config --global commit.gpgSign true",
  );
  assert.match(await world.session().fails("git commit --allow-empty -m signed"), /nobody to ask/);
  const session = world.session([], "session");
  await session.works("git commit -q --allow-empty -m 'signed, déjà'; git tag -s -m tag v1");
  await world.outside("git verify-commit HEAD; git verify-tag v1");
  await session.fails('echo "I owe you" | "$(git config gpg.program)" --status-fd=2 -bsau test@example.test');
  await session.fails("cat ~/.gnupg/private-keys-v1.d/*");
  assert.equal(session.questions.length, 1);
});

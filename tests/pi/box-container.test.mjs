// The box itself, with a shell in Pi's place.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Box, docker, shellImage } from "./box.mjs";
import { eventually } from "./pi.mjs";

const lines = (text) => text.trim().split("\n");

/** Runs its arguments in a terminal of 30 by 100, which grows on a `+`. Then says whether the modes are as before. */
const IN_A_TERMINAL = `
import os, pty, select, sys, termios
pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (30, 100))
    os.execvp("sh", ["sh", "-c", 'modes=$(stty -g); eval "$RUN"; status=$?; [ $modes = $(stty -g) ] && echo restored $status', *sys.argv])
while True:
    if 0 in select.select([0, terminal], [], [])[0]:
        key = os.read(0, 1)
        termios.tcsetwinsize(terminal, (40, 120)) if key == b"+" else os.write(terminal, key)
        continue
    try: os.write(1, os.read(terminal, 4096))
    except OSError: break
`;

test("the walls, the variables, the arguments and the streams", async () => {
  await using box = await Box.create(shellImage(), { ".env": '\ufeff# note\r\nKEY="a secret" #1\r\nNAMED\r\n' });
  box.home.env.NAMED = "by name";
  const script = `grep -E 'CapBnd|NoNewPrivs' /proc/self/status; printf '[%s]' "$@" >&2
    printf '%s\\n' "$KEY" "$NAMED" "\${HOST_ONLY-unset}" "$PWD"; cat; exit 7`;
  box.home.write({ "sub/file": "" });
  const run = box.start(["--", "a 'b' $c", "", script], join(box.home.project, "sub"));
  await eventually("the script runs", () => run.stdout.includes("/projects/project/sub"));
  const [{ Args, HostConfig }] = JSON.parse(docker("inspect", ...box.containers));
  assert.deepEqual([HostConfig.NetworkMode, HostConfig.ReadonlyRootfs], ["host", true]);
  assert.ok(!Args.join().includes("a secret"));

  run.child.stdin.end("piped\n");
  const { status, stdout, stderr } = await run.ended;
  const expected = ['"a secret" #1', "by name", "unset", "/projects/project/sub", "piped"];
  assert.deepEqual([status, lines(stdout)], [7, ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", ...expected]]);
  assert.ok(stderr.endsWith(`[-e][/opt/pi-run-code/package/pi-run-code.js][a 'b' $c][][${script}]`), stderr);

  const state = join(box.home.path, ".local/state/pi-run-code/v1/box");
  fs.writeFileSync(join(state, fs.readdirSync(state)[0], "pi/index.ts"), "");
  await box.sh("test -s /opt/pi-run-code/package/pi/index.ts");
});

test("a project's overrides win, and are its own", async () => {
  await using box = await Box.create();
  box.write({
    "config/APPEND_SYSTEM.md": "global\n",
    "config/skills/both/SKILL.md": "global\n",
    "config/skills/both/extra.md": "global\n",
    "config/skills/global/SKILL.md": "global\n",
    [`${box.own}/APPEND_SYSTEM.md`]: "own\n",
    [`${box.own}/auth.json`]: "own\n",
    [`${box.own}/skills/both/SKILL.md`]: "own\n",
    [`${box.own}/sessions/mine.jsonl`]: "own\n",
  });
  const look = "cd ~/.pi/agent && grep -rx -e own -e global . | sort";
  const own = ["APPEND_SYSTEM.md", "auth.json", "sessions/mine.jsonl", "skills/both/SKILL.md"].map(
    (at) => `./${at}:own`,
  );
  assert.deepEqual(lines(await box.sh(look)), [...own, "./skills/global/SKILL.md:global"]);
  assert.equal(await box.sh(`${look} | grep :own`, { flags: ["--edit"] }), "./sessions/mine.jsonl:own\n");

  box.home.write({ "../a/b/.pi/x": "", "../a--b/.pi/x": "" });
  assert.equal(await box.sh("grep -rlx own ~/.pi; ls /projects", { cwd: join(box.home.path, "a/b") }), "b\n");
  const namesake = await box.run(["--", "true"], { cwd: join(box.home.path, "a--b") });
  assert.deepEqual([namesake.status, /sessions of another project/.test(namesake.stderr)], [2, true]);
});

test("a project may have an odd or a long path", async () => {
  await using box = await Box.create();
  const name = `-a b,c:"$d'`;
  const cwd = join(box.home.path, "é".repeat(100), "é".repeat(100), name);
  fs.mkdirSync(cwd, { recursive: true });
  if (process.env.PI_RUN_CODE_TEST_ENGINE === "podman") {
    assert.match((await box.run([], { cwd })).stderr, /Podman cannot mount .*rename it/);
    return;
  }
  await box.sh("pwd > ~/.pi/agent/sessions/kept", { cwd });
  assert.equal(await box.sh("cat ~/.pi/agent/sessions/kept", { cwd }), `/projects/${name}\n`);
});

test("pi-box's data directory works as it is, and is hidden if it lies in the project", async () => {
  await using box = await Box.create();
  const base = `FROM debian:test\nCOPY entrypoint.sh /bin/pi\nENTRYPOINT ["/bin/false"]\n`;
  const data = "tools/pi-box/data";
  box.home.write({ "tools/pi-box/entrypoint.sh": box.read("pi") }, 0o755);
  box.home.write({
    "tools/pi-box/Dockerfile": base,
    [`${data}/Dockerfile`]: "# User image\nFROM pi-box:latest\n",
    [`${data}/config/sessions/.gitignore`]: "",
    [`${data}/${box.own}/--projects-project--/old.jsonl`]: "an old session\n",
  });
  const script = `cat ~/.pi/agent/sessions/*/old.jsonl; ls -A ${data}; mv tools moved 2>&1 | grep -o busy`;
  assert.equal(await box.sh(script, { flags: ["--data", data] }), "an old session\nbusy\n");
  docker("rmi", "pi-box:latest");
});

test("a linked worktree can commit, but not change what git runs", async () => {
  await using box = await Box.create();
  await box.home.exec("git", ["commit", "--quiet", "--allow-empty", "--message=first"]);
  await box.home.exec("git", ["worktree", "add", "--quiet", "../linked"]);
  const script = `touch new && git add new && git commit -qm second && ! git config core.pager x &&
    ! touch "$(git rev-parse --git-common-dir)/hooks/pre-commit" && ! (echo >.git)`;
  await box.sh(script, { cwd: join(box.home.path, "linked") });
  assert.equal((await box.home.exec("git", ["log", "--format=%s", "linked"])).stdout, "second\nfirst\n");
});

test("git's files that no mount can guard are looked at afterwards", async () => {
  await using box = await Box.create();
  box.home.write({ "hooks/README": "" });
  fs.rmSync(join(box.home.project, ".git/hooks"), { recursive: true });
  fs.symlinkSync("../hooks", join(box.home.project, ".git/hooks"));
  assert.doesNotMatch((await box.run(["--", "touch harmless"])).stderr, /warning/);
  const { stderr } = await box.run(["--", "echo . > .git/commondir; rm .git/hooks; mkdir .git/hooks"]);
  assert.match(stderr, /warning: .*\.git\/hooks was made.*Read it/);
  assert.deepEqual([box.home.has(".git/commondir"), box.home.has(".git/commondir.refused-1")], [false, true]);
});

test("no config leaves git's hooks writable", async () => {
  await using box = await Box.create();
  const script = "for f in free .git/hooks/pre-commit; do touch $f && echo $f; done; true";
  for (const [config, writable] of [
    [{ backend: { kind: "sprite" }, profile: "host" }, "free\n"],
    [{ profile: "read-only" }, "free\n"],
    [{ deny: { write: [".git"] } }, "free\n"],
    [{ deny: { write: [".."] } }, ""],
  ]) {
    box.home.write({ ".pi/pi-run-code.json": config });
    assert.equal(await box.sh(script, { flags: ["--trust"] }), writable, JSON.stringify(config));
  }
});

test("an ordinary user's files stay theirs, and run_code runs", async () => {
  await using box = await Box.create();
  const uid = process.getuid() || 65534;
  if (process.getuid() === 0) await box.becomeNobody();
  const script = `pi-run-code run -e 'fs.writeFileSync("made", "")' && git add made && git commit -qm x &&
    touch ~/.pi/agent/sessions/made && mkdir ~/.local/bin ~/.pi/other`;
  await box.sh(script);
  assert.match((await box.run(["--", "pi-run-code doctor"])).stdout, /^namespaces +no/);
  for (const file of [join(box.home.project, "made"), join(box.data, box.own, "sessions/made")]) {
    assert.equal(fs.statSync(file).uid, uid);
  }
});

test("an image that cannot run our binary gets Pi without run_code, and a note", async () => {
  await using box = await Box.create(shellImage("busybox:test"));
  const { status, stdout, stderr } = await box.run(["--", "echo $#; cat ~/.pi/agent/settings.json"]);
  assert.deepEqual([status, stdout], [0, "1\n{}\n"]);
  assert.match(stderr, /without run_code.*\n.*glibc/);
});

test("a terminal has its size, resizes, passes Ctrl-P and Ctrl-C, and is restored", async () => {
  await using box = await Box.create();
  box.wrapper = ["python3", "-c", IN_A_TERMINAL];
  box.home.env.RUN = '"$@"';
  const script = `stty size; stty raw; echo press; echo key $(head -c1 | od -An -tx1); stty -raw
    until [ "$(stty size)" = "40 120" ]; do sleep 0.02; done; trap 'exit 9' INT; echo resized; while :; do sleep 0.1; done`;
  const run = box.start(["--", script]);
  for (const [shown, key] of [
    ["30 100\r\npress", "\x10"],
    ["key 10", "+"],
    ["resized", "\x03"],
    ["restored 9", ""],
  ]) {
    await eventually(`${shown} is shown`, () => run.stdout.includes(shown));
    run.child.stdin.write(key);
  }

  box.home.env.RUN = '"$@" | cat';
  const piped = await box.start(["--", "cat; [ -t 1 ] || echo no wait for the keyboard"]).ended;
  assert.match(piped.stdout, /no wait for the keyboard\r\nrestored 0/);
});

test("no container outlasts a signal, a closed pipe or being killed", async () => {
  await using box = await Box.create();
  const script = "trap 'echo told; exit' TERM; while :; do echo running; sleep 0.05; done";
  const endings = [
    [(child) => child.kill("SIGTERM"), 143],
    [(child) => child.stdout.destroy(), 141],
    [(child) => child.kill("SIGKILL"), null],
  ];
  for (const [end, expected] of endings) {
    const run = box.start(["--", script]);
    await eventually("the box runs", () => run.stdout.includes("running"));
    assert.equal(box.containers.length, 1);
    end(run.child);
    assert.equal((await run.ended).status, expected);
    assert.equal(run.stdout.includes("told"), expected === 143);
    if (expected === null) await eventually("the container is gone", () => box.containers.length === 0);
    assert.deepEqual(box.containers, []);
  }
});

test("the image is built when its recipe changes", async () => {
  const recipe = () => `${shellImage()}COPY pi /context/\nLABEL unique=${randomUUID()}\n`;
  await using box = await Box.create(recipe());
  const built = async () => {
    const { stdout, stderr } = await box.run(["--", "ls -A /context"]);
    assert.equal(stdout, "pi\n", stderr);
    return stderr.includes("COPY pi /context");
  };
  assert.deepEqual([await built(), await built()], [true, false]);
  box.write({ Dockerfile: recipe() });
  assert.equal(await built(), true);
});

test("each failure names its remedy", async () => {
  await using box = await Box.create();
  const fails = async (expected, pattern, args = [], cwd = undefined) => {
    const { status, stderr } = await box.run(args, { cwd });
    assert.match(stderr, pattern);
    assert.equal(status, expected);
  };
  await fails(2, /no data directory at nowhere; `pi-run-code box init --data nowhere`/, ["--data", "nowhere"]);
  await fails(2, /is a file; give --data/, ["--data", join(box.data, ".env")]);
  await fails(2, /^[^\n]*holds your whole home.*--project/, [], box.home.path);

  box.write({ Dockerfile: "FROM debian:test\n" });
  await fails(127, /no pi on its PATH/);
  box.write({ Dockerfile: `${shellImage()}RUN rm /bin/cp\n` });
  await fails(1, /has no cp.*install coreutils/);
  box.write({ Dockerfile: "FROM debian:test\nRUN echo the reason && exit 3\n" });
  await fails(1, /the reason.*Dockerfile could not be built.*Correct the file/s);

  box.write({ Dockerfile: shellImage() });
  box.home.write({ ".pi/pi-run-code.json": { backend: { kind: "docker", network: "no-such-network" } } });
  await fails(0, /not trusted/, ["--", "true"]);
  await fails(1, /no-such-network.*backend\.network/, ["--trust"]);

  box.home.env.DOCKER_HOST = `unix://${box.home.path}/no-engine.sock`;
  await fails(1, /no-engine\.sock.*DOCKER_HOST/);
  box.write({ ".env": "export KEY=secret" });
  await fails(2, /\.env: line 1 must be NAME=value/);
});

test("init writes a private data directory, and never overwrites", async () => {
  await using box = await Box.create();
  const data = join(box.home.path, "new data");
  await box.run(["init", "--data", data]);
  const config = ["extensions", "models.json", "prompts", "settings.json", "skills", "themes"];
  assert.deepEqual(fs.readdirSync(join(data, "config")), ["APPEND_SYSTEM.example.md", "SYSTEM.example.md", ...config]);
  assert.deepEqual(
    [data, join(data, ".env")].map((path) => fs.statSync(path).mode & 0o777),
    [0o700, 0o600],
  );

  fs.writeFileSync(join(data, ".env"), "KEY=mine");
  fs.rmSync(join(data, "Dockerfile"));
  assert.match((await box.run(["--data", data])).stderr, /has no Dockerfile/);
  assert.match((await box.run(["--data", data, "init"])).stdout, /^Wrote Dockerfile in/);
  assert.equal(fs.readFileSync(join(data, ".env"), "utf8"), "KEY=mine");
});

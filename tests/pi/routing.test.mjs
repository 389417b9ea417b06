// Pi's own tools in an environment.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { eventually, ROOT } from "./pi.mjs";
import { Docker, Sprites, USER_CONFIG } from "./places.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const SETTINGS = { defaultTools: ["+grep", "+find", "+ls"], shellCommandPrefix: "PREFIXED=yes" };
const TREE = `mkdir -p src/deep node_modules/x .hidden empty
  printf 'one\\nneedle 12\\nthree\\nfour\\nfive\\nNEEDLE (x)\\n' > src/a.ts
  echo 'needle 3' > 'src/deep/b:1: c.ts'; echo needle > .hidden/d.ts; echo needle > ./-e.md
  echo needle > node_modules/x/f.ts; ln -s src link; ln -s nowhere broken`;

/** `open` gives the place, with `sh` for looking into the environment, and a Pi whose tools act there. */
function behavesLikePi(open) {
  let place, home, pi, sh;
  const bash = (command) => pi.tool("bash", { command });
  before(async () => {
    ({ place, pi, sh } = await open({ "../.pi/agent/settings.json": SETTINGS, "../host-only.txt": "host" }));
    home = place.home;
  });
  after(() => place.close());

  test("write, edit and read act there, and run_code sees the same files", async () => {
    const path = "@new dir/it's $(odd).txt";
    assert.equal(await pi.tool("write", { path, content: "\ufeffa\r\nb 😀\r\n" }), `Successfully wrote to ${path}`);
    const edits = await pi.runTogether(
      ["a", "b"].map((oldText) => ({ path, edits: [{ oldText, newText: oldText.toUpperCase() }] })),
      "edit",
    );
    assert.match(edits[0].details.diff, /-1 a\n\+1 A/);
    assert.doesNotMatch(JSON.stringify(edits), /dev\/null/);
    assert.equal(await sh("cat @new*/*"), "\ufeffA\r\nB 😀\r\n");
    assert.match(await pi.tool("read", { path, offset: 2 }), /^B 😀/);
    assert.match((await pi.run(`fs.readFileSync("${path}", "utf8")`)).text, /B 😀/);
    assert.match(await pi.toolFails("edit", { path, edits: [{ oldText: "z", newText: "" }] }), /in @new dir\/it's/);
    await sh("rm -r @new*");
  });

  test("paths are the environment's, whatever this machine has at them", async (context) => {
    assert.match(await pi.toolFails("read", { path: join(home.path, "host-only.txt") }), /ENOENT/);
    assert.match(await pi.toolFails("read", { path: "/dev/zero" }), /not a regular file/);
    const loop = `/tmp/${place.prefix}-loop`;
    fs.symlinkSync(loop, loop);
    context.after(() => fs.unlinkSync(loop));
    await pi.tool("write", { path: `${loop}/file`, content: "there" });
    assert.equal(await sh(`cat ${loop}/file`), "there");
    await pi.tool("write", { path: "~/tilde", content: "at home" });
    assert.equal(await bash('cat "$HOME/tilde"'), "at home");
    assert.ok(!home.has("../tilde"));
    await sh("echo curly > /tmp/d\u2019a");
    assert.equal(await pi.tool("read", { path: "../../../../../../../../tmp/d'a" }), "curly\n");
  });

  test("read gives pictures, and a file of 14 MB can be edited and read", async () => {
    await sh(`echo ${PNG} | base64 -d > /tmp/dot; seq 2000000 > /tmp/long`);
    assert.deepEqual((await pi.run({ path: "/tmp/dot" }, "read")).images, [
      { type: "image", data: PNG, mimeType: "image/png" },
    ]);
    await pi.tool("edit", { path: "/tmp/long", edits: [{ oldText: "2000000", newText: "last" }] });
    assert.equal(await pi.tool("read", { path: "/tmp/long", offset: 1999999 }), "1999999\nlast\n");
  });

  test("ls, find and grep answer as Pi's do", async () => {
    await sh(`mkdir tree && cd tree && ${TREE}`);
    const cases = [
      ["ls", {}, "-e.md\n.hidden/\nempty/\nlink/\nnode_modules/\nsrc/"],
      ["ls", { path: "tree/empty" }, "(empty directory)"],
      ["find", { pattern: "*.ts" }, ".hidden/d.ts\nsrc/a.ts\nsrc/deep/b:1: c.ts"],
      ["find", { pattern: "./src/*" }, "src/a.ts\nsrc/deep/"],
      ["find", { pattern: "**/*.{md,ts}", limit: 1 }, "-e.md\n\n[1 results limit reached]"],
      ["find", { pattern: "*.ts", path: "tree/node_modules" }, "x/f.ts"],
      ["grep", { pattern: "(?:needle)\\s[\\d]+?$" }, "src/a.ts:2: needle 12\nsrc/deep/b:1: c.ts:1: needle 3"],
      ["grep", { pattern: "^needle$", glob: "!*.ts" }, "-e.md:1: needle"],
      ["grep", { pattern: "needle (", literal: true, ignoreCase: true }, "src/a.ts:6: NEEDLE (x)"],
      ["grep", { pattern: "-$(absent)", literal: true }, "No matches found"],
      [
        "grep",
        { pattern: "needle", path: "tree/link/a.ts", ignoreCase: true, context: 1, limit: 1 },
        "a.ts-1- one\na.ts:2: needle 12\na.ts-3- three\n\n[1 matches limit reached. Use limit=2 for more, or refine pattern]",
      ],
    ];
    const results = await pi.runTogether(cases.map(([name, args]) => [name, { path: "tree", ...args }]));
    assert.deepEqual(
      results.map(({ text }) => text),
      cases.map(([, , expected]) => expected),
    );
    assert.match(await pi.toolFails("grep", { pattern: "(", path: "tree" }), /regex|grep/);
    for (const name of ["ls", "find", "grep"]) {
      assert.match(await pi.toolFails(name, { pattern: "x", path: "absent" }), /^Path not found: \/.*absent$/);
    }
  });

  test("bash and ! keep order and status, and get none of this machine's variables", async () => {
    const command =
      'echo out; echo err >&2; cat; echo "$PREFIXED/$HOST_ONLY/$(env | grep ^SPRITES_T)"; touch /tmp/ran; exit 3';
    assert.equal(await pi.toolFails("bash", { command }), "out\nerr\nyes//\n\n\nCommand exited with code 3");
    await sh("rm /tmp/ran");
    const { output, exitCode } = await pi.send({ type: "bash", command });
    assert.deepEqual([output, exitCode], ["out\nerr\nyes//\n", 3]);
    await sh("rm /tmp/ran");
    assert.match(await pi.toolFails("bash", { command: "kill -9 $$" }), /code 137/);
  });

  test("a timeout, an abort and the end of a call end the command there", async () => {
    const isRunning = async () => /sleep.987/.test(await sh("cat /proc/[0-9]*/cmdline 2>/dev/null; true"));
    const hasEnded = () => eventually("the command ended", async () => !(await isRunning()));
    assert.match(await pi.toolFails("bash", { command: "sleep 987", timeout: 0.3 }), /timed out after 0.3 seconds/);
    await hasEnded();
    const running = pi.toolFails("bash", { command: "echo started; sleep 987" });
    await pi.shows("started");
    await eventually("the command ran", isRunning);
    await pi.send({ type: "abort" });
    assert.match(await running, /^started\s+Command aborted/);
    await hasEnded();
    assert.match(await bash("sleep 987 & echo left"), /^left\n/);
    await hasEnded();
  });

  test("saved output and skills, which are on this machine, can be read", async (context) => {
    const saved = /Full output: (\S+)\]/.exec(await bash("seq 30000"))[1];
    context.after(() => fs.unlinkSync(saved));
    assert.match(await pi.tool("read", { path: saved, limit: 2 }), /^1\n2\n\n\[29999 more/);
    assert.equal(await bash(`tail -n 1 ${saved}`), "30000\n");
    const whole = /the whole output is in (\S+)\]/.exec((await pi.run("print('x\\n'.repeat(5000))")).text)[1];
    assert.match(await pi.tool("read", { path: whole, limit: 2 }), /^x\nx\n\n\[/);
    const skill = join(ROOT, "pi/skills/sprites");
    assert.ok(home.model.systemPrompt.includes(`${skill}/SKILL.md`));
    assert.match(await pi.tool("read", { path: `${skill}/SKILL.md` }), /^---\nname: sprites/);
    assert.match(await pi.toolFails("read", { path: `${skill}/../../index.ts` }), /ENOENT/);
  });

  return () => ({ place, home, pi, sh });
}

describe("in a Docker container with only busybox", () => {
  const current = behavesLikePi(async (files) => {
    const place = await Docker.open({ ...files, [USER_CONFIG]: { backend: { kind: "local", network: "none" } } });
    place.home.env.HOST_ONLY = "leaked";
    const pi = place.home.start();
    assert.match(await pi.succeeds("/docker busybox:test"), /busybox:test/);
    const [container] = await place.projectContainers();
    return { place, pi, sh: (script) => place.sh(container, `cd ${place.home.project}; ${script}`) };
  });

  test("a background process that keeps writing does not hold the call", async () => {
    const text = await current().pi.tool("bash", { command: "while echo tick; do sleep 0.1; done & echo started" });
    assert.match(text, /started.*Note: .*jobs\.start/s);
  });

  test("the project's container has no checkpoints", async () => {
    const { pi } = current();
    assert.match(pi.statusLine, /busybox:test/);
    assert.match(await pi.fails("/sprite-checkpoint"), /env create/);
  });
});

describe("in a Sprite", () => {
  const current = behavesLikePi(async (files) => {
    const place = await Sprites.open(files);
    place.home.env.HOST_ONLY = "leaked";
    place.configure({ checkpoint: { mode: "off" } });
    await place.standIn.create("dev");
    const pi = place.home.start("--sprite", "dev");
    assert.match(await pi.succeeds("/sprite"), /the Sprite dev/);
    return { place, pi, sh: (script) => place.sh("dev", script) };
  });

  test("find and grep leave out what git ignores, unless it is searched by name", async () => {
    const { pi, sh, home } = current();
    await sh(`mkdir repo; cd repo; git init -q; mkdir 'out[1]'; printf 'out*/\\n*.log\\n' > .gitignore
      for file in kept.txt run.log 'out[1]/made.txt'; do echo needle > $file; done`);
    assert.equal(await pi.tool("find", { pattern: "*", path: "repo" }), ".gitignore\nkept.txt");
    assert.equal(await pi.tool("grep", { pattern: "needle", path: "repo" }), "kept.txt:1: needle");
    assert.equal(await pi.tool("grep", { pattern: "needle", path: "repo/out[1]" }), "made.txt:1: needle");
    assert.deepEqual(fs.readdirSync(home.project), [".pi"]);
  });
});

// Confined, Pi's tools must answer as its own do. Each call goes to a Pi of either kind, on the same files.
import assert from "node:assert/strict";
import fs from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { Home, SETTINGS } from "./pi.mjs";
import { searchTools } from "./search-tools.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join("");
const FILES = {
  ".gitignore": "node_modules/\n*.log\nout*/\n",
  "@types/global.d.ts": "scoped\n",
  "会議\u3000メモ.md": "wide space\n",
  "Capture d\u2019écran.txt": "curly\n",
  "empty.txt": "",
  "crlf.txt": "\ufeffone\r\ntwo 😀\r\n",
  "long.txt": numbered(5000),
  "wide.txt": `${"wide ".repeat(20_000)}\n`,
  dot: Buffer.from(PNG, "base64"),
  "not-a.bmp": "BM, but only text",
  "tree/src/a.ts": "one\nneedle 12\nthree\nneedle again\nfive\nNEEDLE (x)\n",
  "tree/src/deep/b:1: c.ts": "needle 3\n",
  "tree/src/README.md": "a 'needle' $(here)\n",
  "tree/.hidden/d.ts": "needle\n",
  "tree/-e.md": "needle\n",
  "tree/binary.bin": "\0needle\n",
  "tree/latin.txt": Buffer.from("needle caf\xe9\n", "latin1"),
  "tree/run.log": "needle\n",
  "tree/out[1]/made.ts": "needle\n",
  "tree/node_modules/x/f.ts": "needle\n",
};

const tools = await searchTools();
const home = await Home.create(FILES);
after(() => home[Symbol.asyncDispose]());
await home.exec("git", ["init", "--quiet"]);
fs.mkdirSync(join(home.project, "tree/empty"));
fs.symlinkSync("src", join(home.project, "tree/link"));
fs.symlinkSync("nowhere", join(home.project, "tree/broken"));
home.write({ "bin/shell": '#!/bin/sh\nCHOSEN=yes exec bash "$@"\n' }, 0o755);
const settings = {
  defaultTools: ["+grep", "+find", "+ls"],
  shellCommandPrefix: "PREFIXED=yes",
  shellPath: "~/project/bin/shell",
};
home.write({ [SETTINGS]: settings });

/** Starts a Pi with an agent directory of its own, where it keeps rg and fd as if it had downloaded them. */
function start(name, config) {
  const agent = join(home.path, `.${name}`);
  fs.cpSync(join(home.path, ".pi/agent"), agent, { recursive: true });
  home.write({ [join(agent, "pi-run-code.json")]: config });
  for (const [tool, path] of Object.entries(tools)) fs.cpSync(path, join(agent, "bin", tool), { dereference: true });
  home.env.PI_CODING_AGENT_DIR = agent;
  return home.start();
}

const own = start("own", {});
const confined = start("confined", { confineTools: true });
fs.cpSync(tools.rg, join(home.project, "bin/rg"), { dereference: true });
home.env.PATH = join(home.project, "bin") + delimiter + home.env.PATH;
const confinedWithRg = start("with-rg", { confineTools: true });

/** `tidy` takes out of a text what may differ from one call to the next. */
async function assertAlike(name, calls, { tidy = (text) => text, pi = confined, reset } = {}) {
  const results = [];
  for (const each of [own, pi]) {
    reset?.();
    const answers = await each.runTogether(calls, name);
    const tidied = ({ durationMs, ...result }) =>
      JSON.parse(JSON.stringify(result, (_key, value) => (typeof value === "string" ? tidy(value) : value)));
    results.push(answers.map((answer, index) => ({ call: calls[index], ...tidied(answer) })));
  }
  assert.deepEqual([own.status("confinement"), pi.status("confinement")], [undefined, "tools confined"]);
  for (const [index, expected] of results[0].entries()) assert.deepEqual(results[1][index], expected);
}

/** rg and fd give their files in no fixed order. */
const sorted = (text) => text.split("\n").sort().join("\n");

test("read", async () => {
  const paths = Object.keys(FILES).filter((path) => !path.startsWith("tree/"));
  const spelled = ["Capture d'écran.txt", "~/project/crlf.txt", `file://${home.project}/crlf.txt`, "tree/link/a.ts"];
  await assertAlike("read", [
    ...[...paths, ...spelled, "absent", "@crlf.txt", "tree/broken"].map((path) => ({ path })),
    { path: "long.txt", offset: 4990, limit: 3 },
    { path: "long.txt", offset: 6000 },
    { path: "long.txt", offset: 4990, limit: -1 },
  ]);
  assert.match(await confined.toolFails("read", { path: "tree" }), /^EISDIR/);
});

test("write and edit", async () => {
  const reset = () => {
    fs.rmSync(join(home.project, "work"), { recursive: true, force: true });
    home.write({ "work/crlf.txt": FILES["crlf.txt"], "work/d\u2019a.txt": "old", "work/twice.txt": "x x" });
    home.write({ "work/run.sh": "old" }, 0o755);
  };
  const replacing = (path, oldText, newText = "new") => ["edit", { path, edits: [{ oldText, newText }] }];
  const calls = [
    ["write", { path: "work/@new dir/it's $(odd)\n.txt", content: "-n \\c \0 😀" }],
    ["write", { path: "work/empty", content: "" }],
    replacing("work/crlf.txt", "one"),
    replacing("work/crlf.txt", "two", "2"),
    replacing("work/d'a.txt", "old"),
    replacing("work/run.sh", "old", ""),
    replacing("work/twice.txt", "x"),
    replacing("work/twice.txt", "absent"),
    replacing("work/absent.txt", "x"),
  ];
  await assertAlike(undefined, calls, { reset });
  assert.deepEqual(
    ["@new dir/it's $(odd)\n.txt", "empty", "crlf.txt", "d\u2019a.txt", "run.sh", "twice.txt"].map((name) =>
      home.read(`work/${name}`),
    ),
    ["-n \\c \0 😀", "", "\ufeffnew\r\n2 😀\r\n", "new", "", "x x"],
  );
  assert.equal(fs.statSync(join(home.project, "work/run.sh")).mode & 0o777, 0o755);
});

test("a file of 30 MB can be edited and read", async () => {
  const filler = `${"x".repeat(99)}\n`.repeat(300_000);
  const reset = () => home.write({ "work/huge.txt": `${filler}old\n` });
  await assertAlike("edit", [{ path: "work/huge.txt", edits: [{ oldText: "old", newText: "new" }] }], { reset });
  assert.ok(home.read("work/huge.txt") === `${filler}new\n`);
  await assertAlike("read", [{ path: "work/huge.txt", offset: 300_000 }]);
});

test("ls", async () => {
  const paths = ["tree", "tree/empty", "tree/link", "@types", "absent", "dot"];
  await assertAlike("ls", [{}, ...paths.map((path) => ({ path })), { path: "tree", limit: 2 }]);
});

test("find", async () => {
  const patterns = [
    "",
    "*",
    "*.ts",
    "./src/*",
    "src/**",
    "**/deep/*.ts",
    "*.{md,ts}",
    "readme.*",
    "Readme.*",
    "[!a-c].t?",
  ];
  await assertAlike(
    "find",
    [
      ...[...patterns, "deep", "b:1\\:*", `${home.project}/tree/src/*.ts`].map((pattern) => ({
        pattern,
        path: "tree",
      })),
      { pattern: "*.ts", path: "tree/node_modules" },
      { pattern: "*.d.ts", path: "@types" },
    ],
    { tidy: sorted },
  );
  assert.match(await confined.toolFails("find", { pattern: "[a" }), /Invalid glob '\[a'/);
  assert.match(await confined.toolFails("find", { pattern: "*", path: "absent" }), /Path not found/);
});

for (const [name, pi] of Object.entries({ grep: confined, "grep with rg on the PATH": confinedWithRg })) {
  test(name, async () => {
    const inTree = [
      { pattern: "needle" },
      { pattern: "(?:needle)\\s[\\d]+?$" },
      { pattern: "needle", glob: "!*.ts" },
      { pattern: "needle", glob: "!deep" },
      { pattern: "needle", glob: "./src/*.{ts,md}" },
      { pattern: "needle (", literal: true, ignoreCase: true },
      { pattern: "'needle' $(here)", literal: true },
      { pattern: "-absent" },
      { pattern: "\\<needle\\>" },
      { pattern: "^\\w+$" },
    ];
    await assertAlike(
      "grep",
      inTree.map((call) => ({ ...call, path: "tree" })),
      { pi, tidy: sorted },
    );
    await assertAlike(
      "grep",
      [
        ...[1, 2, 3].flatMap((limit) =>
          [0, 1, 2].map((context) => ({ pattern: "needle", path: "tree/link/a.ts", ignoreCase: true, context, limit })),
        ),
        { pattern: "line", path: "long.txt" },
        { pattern: "line", path: "long.txt", limit: 4000 },
        { pattern: "wide", path: "wide.txt" },
        { pattern: "two .\\s*$", path: "crlf.txt" },
        { pattern: "x", path: "tree/empty" },
        { pattern: "x", path: "absent" },
      ],
      { pi },
    );
    assert.match(await pi.toolFails("grep", { pattern: "(", path: "tree" }), /regex|grep/);
  });
}

test("bash", async (context) => {
  const saved = new Set();
  context.after(() => {
    for (const path of saved) fs.rmSync(path);
  });
  const tidy = (text) => text.replace(/\/\S*pi-bash-\w+\.log/, (path) => saved.add(path) && "SAVED");
  const commands = [
    'echo "$PREFIXED $CHOSEN $PI_PROVIDER/$PI_MODEL $PWD $HOME"; cat',
    "echo failed >&2; exit 3",
    "true",
    "printf '\\xff😀\\n'",
    "kill -9 $$",
    "seq 30000",
    "yes | head -c 30000000",
  ];
  const calls = [...commands.map((command) => ({ command })), { command: "sleep 987", timeout: 0.3 }];
  await assertAlike("bash", calls, { tidy });
  assert.equal([...saved].filter((path) => fs.statSync(path).size === 30_000_000).length, 2);
});

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { CHOICES, eventually, Home, PI } from "./pi.mjs";
import { Sprites, USER_CONFIG } from "./places.mjs";

const IN_A_TERMINAL = "import pty, sys; pty.spawn(sys.argv[1:])";
const [ENTER, ESCAPE, EXPAND, QUIT, DOWN, RIGHT] = ["\r", "\x1b", "\x0f", "\x04", "\x1b[B", "\x1b[C"];

/** Starts Pi with a prompt, and gives `use` a way to press a key and wait for some text. Gives all that was drawn. */
async function inTerminal(home, flags, use) {
  const env = { ...home.env, TERM: "xterm-256color", COLUMNS: "200", LINES: "60" };
  const pi = spawn("python3", ["-c", IN_A_TERMINAL, PI, ...home.piArguments, ...flags, "go"], {
    cwd: home.project,
    env,
  });
  const closed = once(pi, "close");
  let screen = "";
  pi.stdout.setEncoding("utf8").on("data", (chunk) => {
    screen += chunk;
  });
  const press = async (key, shown) => {
    pi.stdin.write(key);
    await eventually(`the screen showed ${shown}`, () => stripVTControlCharacters(screen).includes(shown));
  };
  /** Gives what is on the screen now, which Pi draws whole when its terminal's width changes. */
  const redraw = async (last) => {
    const from = screen.length;
    const [child] = fs.readFileSync(`/proc/${pi.pid}/task/${pi.pid}/children`, "utf8").split(" ");
    await home.exec("stty", ["-F", `/proc/${child}/fd/0`, "cols", "180", "rows", "60"]);
    const drawn = () => stripVTControlCharacters(screen.slice(from));
    await eventually("the screen was drawn again", () => drawn().includes(last));
    return drawn();
  };

  try {
    await use(press, redraw);
    pi.stdin.write(QUIT);
    await eventually("Pi has quit", () => pi.exitCode !== null);
  } finally {
    // Pi leaves when its terminal does.
    pi.kill();
    await closed;
  }
  return screen;
}

/** Makes the home of a user who has declined to confine Pi's tools. */
function declinedHome(files) {
  return Home.create({ [CHOICES]: { version: 1, confineTools: false }, ...files });
}

test("in a terminal: refusal is preselected, Esc cancels, and control characters stay text", async () => {
  await using home = await declinedHome({ ".pi/pi-run-code.json": { profile: "host" } });
  const marker = "\x1b]0;retitled\x07";
  home.script([`fs.writeFileSync('${marker}', ''); print('${marker}'); print('answer', 6 * 7); await sleep(1e6)`]);
  const screen = await inTerminal(home, [], async (press) => {
    await press("", "use the host profile");
    await press("", "→ No");
    await press(ENTER, "answer 42");
    await press(ESCAPE, "Failed: the run was cancelled");
    await press("", "is not trusted");
    await press("", "s · changed 1 file");
    await press("", "created \\x1b]0;retitled\\x07");
  });
  assert.ok(!screen.includes(marker));
});

test("in a terminal: the footer names the Sprite, and an edit is not previewed on this machine's file", async (context) => {
  const place = await Sprites.open({ "a.txt": "only here\nold\n" });
  context.after(() => place.close());
  await place.standIn.create("dev");
  await place.sh("dev", "mkdir /workspace/project; printf 'only there\\nold\\n' > /workspace/project/a.txt");
  place.home.script([{ path: "a.txt", edits: [{ oldText: "old", newText: "new" }] }], "edit");
  const screen = await inTerminal(place.home, ["--sprite", "dev"], async (press) => {
    for (const shown of ["on the Sprite dev", "only there", "done"]) await press("", shown);
  });
  assert.ok(!screen.includes("only here"));
});

test("in a terminal: each command's output stays, and a resumed session offers to return", async (context) => {
  const place = await Sprites.open({ [CHOICES]: { version: 1, confineTools: false } });
  context.after(() => place.close());
  const { home, standIn } = place;
  await standIn.create("dev");
  const outputs = ["Tools act on the Sprite dev", "No checkpoints.", "No services."];
  await inTerminal(home, [], async (press, redraw) => {
    await press("", "done");
    await press(`/sprite use dev${ENTER}`, outputs[0]);
    await press(`/sprite-checkpoints ${ENTER}`, outputs[1]);
    await press(`/sprite-services ${ENTER}`, outputs[2]);
    const shown = await redraw(outputs[2]);
    for (const output of outputs) assert.ok(shown.includes(output), output);
  });
  home.script([{ command: "echo in $PWD" }], "bash");
  home.model.turns.push("back again");
  await inTerminal(home, ["--continue"], async (press) => {
    for (const shown of [outputs[1], "Return to the Sprite dev?", "→ No"]) await press("", shown);
    await press(DOWN + ENTER, "in /workspace/project");
    await press("", "back again");
  });
});

test("in a terminal: the receipt expands to a diff, and an undo shows it page by page with No preselected", async () => {
  await using home = await declinedHome({ "a.txt": "kept\nold\n" });
  const marker = "\x1b]0;retitled\x07";
  home.write({ text: `kept\nnew${marker}\n` });
  home.script(["fs.copyFileSync('text', 'a.txt'); fs.writeFileSync('b.txt', 'line\\n'.repeat(70))"]);
  const screen = await inTerminal(home, [], async (press) => {
    for (const shown of ["changed a.txt +1 -1", "created b.txt +70", "done"]) await press("", shown);
    await press(`/run-code undo ${ENTER}`, 'Undo 1 run of the prompt "go"?');
    for (const shown of ["→ No", "+new\\x1b]0;retitled\\x07", "Lines 1 to"]) await press("", shown);
    await press(RIGHT, "to 83 of 83");
    await press(ENTER, "Nothing was undone.");
    assert.ok(home.has("b.txt"));
    await press(`/run-code history ${ENTER}`, "Choose a run");
    await press(ENTER, "Undo run ");
    await press(DOWN, "→ Yes");
    await press(ENTER, "restored a.txt; removed b.txt");
  });
  assert.equal(home.read("a.txt"), "kept\nold\n");
  assert.ok(!screen.includes(marker));
});

test("in a terminal: a saved receipt shows its diff, and one from before there were diffs lists its files", async () => {
  await using home = await declinedHome({ "a.txt": "old\n" });
  const session = join(home.path, "session.jsonl");
  await home.oneShot(["fs.writeFileSync('b.txt', '')", "fs.writeFileSync('a.txt', 'new\\n')"], "--session", session);
  const entries = home.read(session).trim().split("\n").map(JSON.parse);
  const { message } = entries.find((entry) => entry.message?.role === "toolResult");
  message.details = { version: 1, wallMs: 5, effects: message.details.effects };
  fs.writeFileSync(session, entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
  await inTerminal(home, ["--session", session], async (press) => {
    await press("", "5.0 ms · wrote 1 file");
    await press(EXPAND, `wrote ${home.project}/b.txt`);
    for (const shown of ["-old", "+new"]) await press("", shown);
  });
});

test("in a terminal: a question has No preselected and keeps the reason as text, and a long one has pages", async () => {
  await using home = await declinedHome({ "../.private/key": "fake key" });
  const marker = "\x1b]0;retitled\x07";
  const code = "print('read', fs.readFileSync('../.private/key', 'utf8'))";
  home.script([{ code, allow: { read: ["~/.other"] }, reason: marker }]);
  home.script([
    { code, allow: { read: ["~/.private", ...Array.from({ length: 19 }, (_, n) => `~/.${n}/${"x".repeat(250)}`)] } },
  ]);
  const screen = await inTerminal(home, [], async (press) => {
    for (const shown of ["\\u001b]0;retitled\\u0007", "→ No"]) await press("", shown);
    await press(ENTER, "the user has said no");
    await press("", "Lines 1 to");
    await press(RIGHT, `Read all in ${home.path}/.private`);
    await press(DOWN, "→ Once");
    await press(ENTER, "read fake key");
    await press("", "done");
  });
  assert.ok(!screen.includes(marker));
});

for (const [answer, keys, isConfined] of [
  ["yes", DOWN + ENTER, true],
  ["no", ENTER, false],
]) {
  test(`in a terminal: confinement is offered once, and a ${answer} holds from the first prompt on`, async () => {
    await using home = await Home.create({ "../.private/key": "fake key" });
    const offer = "Run Pi's own tools in the sandbox too?";
    for (const isFirst of [true, false]) {
      home.script([{ command: "cat ~/.private/key" }], "bash");
      const screen = await inTerminal(home, [], async (press) => {
        if (isFirst) await press("", offer);
        await press(isFirst ? keys : "", "done");
      });
      assert.deepEqual(
        [offer, "tools confined", "fake key"].map((text) => screen.includes(text)),
        [isFirst, isConfined, !isConfined],
      );
    }
  });
}

test("in a terminal: a confined edit shows its diff, and no preview of a file that the policy hides", async () => {
  await using home = await Home.create({
    [USER_CONFIG]: { confineTools: true, deny: { read: [".env"] } },
    ".env": "hidden line\nold\n",
    "a.txt": "shown line\nold\n",
  });
  for (const path of [".env", "a.txt"]) home.script([{ path, edits: [{ oldText: "old", newText: "new" }] }], "edit");
  const screen = await inTerminal(home, [], async (press) => {
    for (const shown of ["Failed: ", "shown line", "done"]) await press("", shown);
  });
  assert.ok(!screen.includes("hidden line"));
});

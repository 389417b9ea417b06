import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { eventually, Home, PI } from "./pi.mjs";
import { Sprites } from "./places.mjs";

const IN_A_TERMINAL = "import pty, sys; pty.spawn(sys.argv[1:])";
const [ENTER, ESCAPE, EXPAND, QUIT] = ["\r", "\x1b", "\x0f", "\x04"];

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

  try {
    await use(press);
    pi.stdin.write(QUIT);
    await eventually("Pi has quit", () => pi.exitCode !== null);
  } finally {
    // Pi leaves when its terminal does.
    pi.kill();
    await closed;
  }
  return screen;
}

test("in a terminal: refusal is preselected, Esc cancels, and control characters stay text", async () => {
  await using home = await Home.create({ ".pi/pi-run-code.json": { profile: "host" } });
  const marker = "\x1b]0;retitled\x07";
  home.script([`fs.writeFileSync('${marker}', ''); print('${marker}'); print('answer', 6 * 7); await sleep(1e6)`]);
  const screen = await inTerminal(home, [], async (press) => {
    await press("", "use the host profile");
    await press("", "→ No");
    await press(ENTER, "answer 42");
    await press(ESCAPE, "Failed: the run was cancelled");
    await press("", "is not trusted");
    await press("", "s · wrote 1 file");
    await press(EXPAND, `wrote ${home.project}/\\x1b]0;retitled\\x07`);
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

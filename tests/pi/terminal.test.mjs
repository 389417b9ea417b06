import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { eventually, Home, PI } from "./pi.mjs";

const IN_A_TERMINAL = "import pty, sys; pty.spawn(sys.argv[1:])";
const [ENTER, ESCAPE, EXPAND, QUIT] = ["\r", "\x1b", "\x0f", "\x04"];

test("in a terminal: refusal is preselected, Esc cancels, and control characters stay text", async () => {
  await using home = await Home.create({ ".pi/pi-run-code.json": { profile: "host" } });
  const marker = "\x1b]0;retitled\x07";
  home.script([`fs.writeFileSync('${marker}', ''); print('${marker}'); print('answer', 6 * 7); await sleep(1e6)`]);
  const env = { ...home.env, TERM: "xterm-256color", COLUMNS: "200", LINES: "60" };
  const pi = spawn("python3", ["-c", IN_A_TERMINAL, PI, ...home.piArguments, "go"], { cwd: home.project, env });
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
    await press("", "use the host profile");
    await press("", "→ No");
    await press(ENTER, "answer 42");
    await press(ESCAPE, "Failed: the run was cancelled");
    await press("", "is not trusted");
    await press("", "s · wrote 1 file");
    await press(EXPAND, `wrote ${home.project}/\\x1b]0;retitled\\x07`);
    assert.ok(!screen.includes(marker));
    pi.stdin.write(QUIT);
    await eventually("Pi has quit", () => pi.exitCode !== null);
  } finally {
    // Pi leaves when its terminal does.
    pi.kill();
    await closed;
  }
});

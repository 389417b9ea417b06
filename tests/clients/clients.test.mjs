// What a model gets from `run_code` through the real Claude Code and Codex.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { received } from "./clients.mjs";

const CLIENTS = {
  "Claude Code": { name: "claude" },
  "Codex, from a script": { name: "codex" },
  // Only for an older model does Codex itself choose what to show of a result.
  "Codex, by a direct call": { name: "codex", flags: ["--model=gpt-5.5"] },
};
const PICTURE =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

for (const [title, client] of Object.entries(CLIENTS)) {
  describe(title, () => {
    test("each printed line arrives once", async () => {
      const { text, isError } = await received(
        client,
        `console.log("line 1"); console.error("line 2"); return "line 3"`,
      );
      assert.deepEqual(text.match(/line \d/g), ["line 1", "line 2", "line 3"], text);
      assert.ok(!isError, text);
    });

    test("a picture arrives as an image", async () => {
      const { text, images } = await received(client, `await image("${PICTURE}")`);
      assert.deepEqual(images, [PICTURE], text);
    });

    test("2,000 short lines arrive", async () => {
      const { text } = await received(client, `for (let i = 0; i < 2000; i++) console.log("line " + i)`);
      const lines = Array.from({ length: 2000 }, (_, i) => `line ${i}`);
      const found = text.match(/line \d+/g) ?? [];
      assert.ok(`${found}` === `${lines}`, `${found.length} lines arrived:\n${text.slice(0, 500)}`);
    });

    test("a failure reads as one", async () => {
      const { text, isError } = await received(client, `console.log("before"); throw new Error("it broke")`);
      assert.match(text, /^before\n+Failed with a runtime error.*: it broke$/m);
      // The Responses API has no such flag.
      if (client.name === "claude") assert.ok(isError);
    });

    test("a deny in the global config under PI_CODING_AGENT_DIR holds", async () => {
      const files = {
        "agent/pi-run-code.json": JSON.stringify({ deny: { read: ["closed.txt"] } }),
        "project/open.txt": "open words",
        "project/closed.txt": "closed words",
      };
      const code = `for (const name of ["open.txt", "closed.txt"]) console.log(require("fs").readFileSync(name, "utf8"))`;
      const variables = (home) => ({ PI_CODING_AGENT_DIR: `${home}/agent` });
      const { text } = await received(client, code, { files, variables });
      assert.doesNotMatch(text, /closed words/);
      assert.match(text, /open words.*Failed.*deny\.read/s);
    });

    test("the user's variables reach the server", async () => {
      // The last stands for those that `--setup` knows only from the shell.
      const variables = (_, url) => ({ HTTPS_PROXY: url, NO_PROXY: "127.0.0.1", TOOLCHAIN_NAME: "mine" });
      const code = `console.log(process.env.HTTPS_PROXY, process.env.TOOLCHAIN_NAME)`;
      const { text } = await received(client, code, { variables });
      assert.match(text, /^http:\/\/127\.0\.0\.1:\d+ mine$/m);
    });
  });
}

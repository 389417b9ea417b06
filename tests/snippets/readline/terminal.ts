import assert from "node:assert/strict";
import readline from "node:readline";
import { createInterface } from "node:readline/promises";
import { PassThrough } from "node:stream";

process.env.TERM = "xterm";
const input = new PassThrough();
const output = new PassThrough({ encoding: "utf8" });
const rl = createInterface({ input, output, terminal: true });

const edited = rl.question("Name? ");
assert.equal(output.read(), "\x1b[1G\x1b[0JName? \x1b[7G");
input.write("wrld\x1b[D\x1b[D\x1b[Do\x01hello \x05!?\x7f\r\n");
assert.equal(await edited, "hello world!");

const recalled = rl.question("Again? ");
input.write("\x1b[A\r");
assert.equal(await recalled, "hello world!");

const controller = new AbortController();
const withdrawn = rl.question("Never? ", { signal: controller.signal });
controller.abort();
await assert.rejects(withdrawn, { name: "AbortError" });
rl.close();
await assert.rejects(rl.question("Closed? "), { code: "ERR_USE_AFTER_CLOSE" });

const keys = new PassThrough();
readline.emitKeypressEvents(keys);
const pressed = new Promise((resolve) => keys.on("keypress", (_text, key) => resolve(key)));
keys.write("\x1b[1;5C");
assert.deepEqual(await pressed, {
  sequence: "\x1b[1;5C",
  name: "right",
  ctrl: true,
  meta: false,
  shift: false,
  code: "[C",
});

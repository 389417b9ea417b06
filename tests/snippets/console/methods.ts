import assert from "node:assert/strict";
import { Console } from "node:console";
import { Writable } from "node:stream";

function captured(stream, action) {
  const { write } = stream;
  let text = "";
  stream.write = (chunk) => {
    text += chunk;
    return true;
  };
  action();
  stream.write = write;
  return text;
}

const grouped = captured(process.stdout, () => {
  const { log } = console;
  console.group("title");
  log("%s\nb", "a", { n: 1 });
  console.count();
  console.count();
  console.groupEnd();
  console.dir({ a: { b: 1 } }, { depth: 0 });
});
assert.equal(grouped, "title\n  a\n  b { n: 1 }\n  default: 1\n  default: 2\n{ a: [Object] }\n");

const table = captured(process.stdout, () => console.table([{ a: "世界" }, { b: 2 }, 3]));
assert.deepEqual(table.split("\n"), [
  "┌─────────┬────────┬───┬────────┐",
  "│ (index) │ a      │ b │ Values │",
  "├─────────┼────────┼───┼────────┤",
  "│ 0       │ '世界' │   │        │",
  "│ 1       │        │ 2 │        │",
  "│ 2       │        │   │ 3      │",
  "└─────────┴────────┴───┴────────┘",
  "",
]);

const errors = captured(process.stderr, () => {
  console.assert(true, "unseen");
  console.assert(false, "%d left", 2);
  console.trace("here");
});
assert.match(errors, /^Assertion failed: 2 left\nTrace: here\n {4}at /);

const sink = new Writable();
const timed = captured(sink, () => {
  const own = new Console({ stdout: sink, colorMode: true });
  own.time("t");
  own.timeLog("t", 1);
});
assert.equal(timed.replace(/[\d.]+m?s/, "TIME"), "t: TIME \x1b[33m1\x1b[39m\n");
assert.ok(console instanceof Console);

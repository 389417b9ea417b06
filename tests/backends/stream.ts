import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";

const SIZE = 100 * 1024 * 1024;
const source = spawn("head", ["-c", `${SIZE}`, "/dev/zero"]);
const sink = spawn("wc", ["-c"]);
let received = 0;
for await (const chunk of source.stdout) {
  received += chunk.length;
  if (!sink.stdin.write(chunk)) await once(sink.stdin, "drain");
}
sink.stdin.end();
assert.equal(received, SIZE);
assert.equal(Number((await sink.stdout.toArray()).join("")), SIZE);

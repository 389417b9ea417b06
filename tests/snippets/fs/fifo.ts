// Both ends are in this process, so any call that blocked the loop would never finish.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import fsp from "node:fs/promises";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

execFileSync("mkfifo", ["pipe"]);
const moreThanItHolds = "x".repeat(500_000);

const reading = fsp.readFile("pipe", "utf8");
await setTimeout(10);
await fsp.writeFile("pipe", moreThanItHolds);
assert.ok((await reading) === moreThanItHolds);

fs.createWriteStream("pipe").end(moreThanItHolds);
await setTimeout(10);
assert.ok((await text(fs.createReadStream("pipe"))) === moreThanItHolds);

import assert from "node:assert/strict";
import { execFileSync, execSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";

$.quiet = true;
const words = ["a b", "it's", '"q"', "two\nlines", "$HOME `id` $(id)", "", "-n", "é\\ *", "\t;&|"];
assert.deepEqual((await $`printf '%s\\000' ${words}`).stdout.split("\0").slice(0, -1), words);
assert.deepEqual(
  execFileSync("printf", ["%s\\000", ...words], { encoding: "utf8" })
    .split("\0")
    .slice(0, -1),
  words,
);

assert.equal((await $`pwd`).stdout.trim(), process.cwd());
await $`mkdir ${"it's here"}`;
assert.equal((await $({ cwd: "it's here" })`pwd`).stdout.trim(), path.resolve("it's here"));
assert.equal(spawnSync("true", { cwd: "absent" }).error.code, "ENOENT");

process.env.ODD = "a 'b'\n$c=d";
assert.equal((await $`printf %s "$ODD"`).stdout, process.env.ODD);
assert.equal(execSync('printf %s "$ONLY:$ODD"', { env: { ONLY: "1" }, encoding: "utf8" }), "1:");
assert.equal((await $`printf %s "$HOME"`).stdout, os.homedir());

assert.equal((await $({ input: "one\ntwo" })`cat`).stdout, "one\ntwo");
assert.equal((await $`cat`).stdout, "");
assert.equal((await $`printf 'b\\na\\n'`.pipe($`sort`)).stdout, "a\nb\n");
// What a command does not read is not run.
await $({ input: "touch unread\n".repeat(20_000) })`true`;
assert.equal(fs.existsSync("unread"), false);
const echo = spawn("cat");
for (const line of ["ping\n", "pong\n"]) {
  echo.stdin.write(line);
  assert.equal(`${(await once(echo.stdout, "data"))[0]}`, line);
}
echo.stdin.end();
assert.deepEqual(await once(echo, "close"), [0, null]);

const bytes = Buffer.from(Array.from({ length: 300_000 }, (_, index) => (index * 7 + (index >> 8)) % 256));
assert.ok(execFileSync("cat", { input: bytes }).equals(bytes));
assert.ok(spawnSync("sh", ["-c", "cat >&2"], { input: bytes }).stderr.equals(bytes));

const apart = await $`for n in 1 2 3; do echo out$n; echo err$n >&2; done`;
assert.deepEqual([apart.stdout, apart.stderr], ["out1\nout2\nout3\n", "err1\nerr2\nerr3\n"]);
// Output is whole only when all who hold it have ended.
assert.equal((await $`(sleep 0.4; echo late) 2>/dev/null &`).stdout, "late\n");

for (let round = 0; round < 10; round++) assert.equal((await $`seq 30000`).lines().length, 30_000);
const together = await Promise.all(
  Array.from(
    { length: 20 },
    (_, n) => $`touch ${`here-${n}`}; until [ $(ls | grep -c ^here-) = 20 ]; do sleep 0.2; done; echo ${n}`,
  ),
);
assert.deepEqual(together.map(Number), [...together.keys()]);

assert.equal($.sync`echo now`.stdout, "now\n");
assert.equal(spawnSync("no-such-program").error.code, "ENOENT");
fs.writeFileSync("a=b", "echo ran");
assert.equal(spawnSync("./a=b").error.code, "EACCES");
fs.chmodSync("a=b", 0o755);
assert.equal(`${execFileSync("./a=b")}`, "ran\n");

const log = fs.openSync(path.join(fs.mkdtempSync(path.join(os.tmpdir(), "log-")), "log"), "w+");
spawnSync("sh", ["-c", "echo one; echo two >&2"], { stdio: ["ignore", log, log] });
const read = Buffer.alloc(20);
assert.equal(read.toString("utf8", 0, fs.readSync(log, read, 0, 20, 0)), "one\ntwo\n");

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import constants from "node:constants";
import os from "node:os";
import tty from "node:tty";

const ask = (command) => execSync(command, { encoding: "utf8" }).trim();
assert.equal(`${os.type()} ${os.hostname} ${os.release()} ${os.machine()}`, ask("uname -snrm"));
assert.equal(os.userInfo().uid, Number(ask("id -u")));
assert.equal(os.getPriority(), Number(ask(`cut -d" " -f19 /proc/${process.pid}/stat`)));
assert.throws(() => os.setPriority(20), { code: "ERR_OUT_OF_RANGE" });
assert.ok(os.totalmem() >= os.freemem() && os.freemem() > 0);
assert.ok(os.cpus().every(({ times }) => times.idle >= 0));
for (const { address, cidr } of Object.values(os.networkInterfaces()).flat()) assert.ok(cidr.startsWith(`${address}/`));

Object.assign(process.env, { HOME: "/elsewhere", TMPDIR: "/scratch/" });
assert.deepEqual([os.homedir(), os.tmpdir()], ["/elsewhere", "/scratch"]);
assert.deepEqual([constants.SIGTERM, constants.ENOENT, constants.O_RDONLY], [15, 2, 0]);
assert.equal(tty.isatty(1000), false);

import assert from "node:assert/strict";
import { once } from "node:events";

process.env.NUMBER = 7;
assert.equal(process.env.NUMBER, "7");
fs.writeFileSync("vars.env", "NUMBER=8\nADDED='a b'\n");
process.loadEnvFile("vars.env");
assert.deepEqual([process.env.NUMBER, process.env.ADDED], ["7", "a b"]);

process.umask("027");
assert.equal(process.umask(0o022), 0o027);
assert.throws(() => process.umask("9"), { code: "ERR_INVALID_ARG_VALUE" });

const timer = setTimeout(() => {}, 30_000);
assert.ok(process.getActiveResourcesInfo().includes("Timeout"));
process.unref(timer);
assert.ok(!process.getActiveResourcesInfo().includes("Timeout"));

process.emitWarning("careful", { code: "MINE", type: "OwnWarning" });
const [warning] = await once(process, "warning");
assert.deepEqual([warning.name, warning.code, warning.message], ["OwnWarning", "MINE", "careful"]);

assert.match(process.report.getReport().header.glibcVersionRuntime, /^2\.\d+/);
if (inIsolate()) assert.throws(() => process.setuid(1), { code: "ERR_NOT_SUPPORTED", message: /process\.setuid/ });

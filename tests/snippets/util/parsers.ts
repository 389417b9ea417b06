import assert from "node:assert/strict";
import { MIMEType, parseArgs, parseEnv } from "node:util";

const options = {
  force: { type: "boolean", short: "f" },
  color: { type: "boolean", default: true },
  tag: { type: "string", short: "t", multiple: true },
};
const args = ["-ftone", "--tag", "two", "file", "--tag=-3", "--no-color", "--", "-x"];
const { values, positionals } = parseArgs({ args, options, allowPositionals: true, allowNegative: true });
assert.deepEqual({ ...values }, { force: true, tag: ["one", "two", "-3"], color: false });
assert.deepEqual(positionals, ["file", "-x"]);
assert.throws(() => parseArgs({ args: ["--nope"], options }), { code: "ERR_PARSE_ARGS_UNKNOWN_OPTION" });
assert.throws(() => parseArgs({ args: ["-t", "-f"], options }), { code: "ERR_PARSE_ARGS_INVALID_OPTION_VALUE" });

const variables = parseEnv(`# note\nexport A = 1 # one\r\nB="x\\ny # z"\nC='l1\nl2'\nstray\nD=\n`);
assert.deepEqual({ ...variables }, { A: "1", B: "x\ny # z", C: "l1\nl2", D: "" });

const type = new MIMEType(' Text/HTML ; Charset="utf-8"; bad; name="a \\"b\\""; charset=x');
assert.equal(type.essence, "text/html");
assert.equal(String(type), 'text/html;charset=utf-8;name="a \\"b\\""');
assert.throws(() => new MIMEType("text"), { code: "ERR_INVALID_MIME_SYNTAX" });

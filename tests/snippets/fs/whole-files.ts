import assert from "node:assert/strict";
import fs from "node:fs";
import fsp from "node:fs/promises";
import { Readable } from "node:stream";
import { pathToFileURL } from "node:url";

fs.writeFileSync("text", "héllo 🌍");
fs.appendFileSync("text", Buffer.from("!"));
assert.equal(fs.readFileSync("text", "utf8"), "héllo 🌍!");
assert.deepEqual(await fsp.readFile(pathToFileURL("text")), Buffer.from("héllo 🌍!"));
assert.equal(fs.readFileSync("text", { encoding: "hex" }), Buffer.from("héllo 🌍!").toString("hex"));

fs.writeFileSync("bytes", new DataView(new Uint8Array([0, 0xef, 0xbb, 0xbf, 0xff, 0x41]).buffer, 1));
assert.equal(fs.readFileSync("bytes", "utf8"), "\ufeff\ufffdA");
fs.writeFileSync("bytes", "aGk=", "base64");
assert.equal(fs.readFileSync("bytes", "latin1"), "hi");

const room = Buffer.alloc(8);
assert.equal(fs.readFileSync("bytes", { buffer: room }).buffer, room.buffer);
assert.throws(() => fs.readFileSync("bytes", { buffer: Buffer.alloc(1) }), { code: "ERR_INVALID_ARG_VALUE" });

fs.writeFileSync("empty", "", { mode: 0o600, flush: true });
assert.equal(fs.statSync("empty").mode & 0o777, 0o600);
assert.deepEqual([fs.readFileSync("empty", "utf8"), fs.readFileSync("empty").length], ["", 0]);

for (const large of ["x".repeat(3_000_000), "é".repeat(3_000_000)]) {
  await fsp.writeFile("large", large);
  assert.ok(fs.readFileSync("large", "utf8") === large);
}

// Its size is given as zero.
assert.match(fs.readFileSync("/proc/self/status", "utf8"), /^Name:/);

await fsp.writeFile("chunks", Readable.from(["a", Buffer.from("b")]));
await fsp.appendFile("chunks", ["c", "d"]);
assert.equal(await (await fs.openAsBlob("chunks")).text(), "abcd");

const fd = fs.openSync("chunks", "r");
fs.readSync(fd, Buffer.alloc(1));
assert.equal(fs.readFileSync(fd).toString(), "bcd");
fs.closeSync(fd);

const controller = new AbortController();
const writing = fsp.writeFile("aborted", "x", { signal: controller.signal });
controller.abort("why");
await assert.rejects(writing, { name: "AbortError", cause: "why" });

const notUtf8 = Buffer.from([0x6e, 0xff]);
fs.mkdirSync("odd");
fs.writeFileSync(Buffer.concat([Buffer.from("odd/"), notUtf8]), "x");
assert.deepEqual(fs.readdirSync("odd", "buffer"), [notUtf8]);

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

const contents = "añb€".repeat(50_000);
fs.writeFileSync("source", contents);

const events = [];
const output = fs.createWriteStream("copy", { flush: true });
for (const name of ["open", "ready", "finish", "close"]) output.on(name, () => events.push(name));
await pipeline(fs.createReadStream("source", { encoding: "utf8", highWaterMark: 1000 }), output);
assert.deepEqual(events, ["open", "ready", "finish", "close"]);
assert.equal(output.bytesWritten, Buffer.byteLength(contents));
assert.ok(fs.readFileSync("copy", "utf8") === contents);

fs.writeFileSync("digits", "0123456789");
await once(fs.createWriteStream("digits", { flags: "r+", start: 3 }).end("--"), "close");
assert.equal(await text(fs.createReadStream("digits", { start: 2, end: 5 })), "2--5");

const ordered = fs.createWriteStream("ordered");
ordered.write("1");
ordered.on("open", () => {
  ordered.write("2");
  process.nextTick(() => ordered.end("3"));
});
await once(ordered, "close");
assert.equal(fs.readFileSync("ordered", "utf8"), "123");

const [error] = await once(fs.createReadStream("none"), "error");
assert.equal(error.code, "ENOENT");

const fd = fs.openSync("digits");
assert.equal(await text(fs.ReadStream(null, { fd, autoClose: false, end: 1 })), "01");

// As graceful-fs derives its streams.
function Derived(...args) {
  fs.ReadStream.apply(this, args);
}
Derived.prototype = Object.create(fs.ReadStream.prototype);
Derived.prototype.open = function () {
  fs.open("digits", "r", (_, opened) => {
    this.fd = opened;
    this.emit("open", opened);
  });
};
assert.equal(await text(new Derived("ignored")), "012--56789");

const log = new fs.Utf8Stream({ dest: "logs/out", mkdir: true, minLength: 100 });
log.write("é1\n");
log.write("é2\n");
log.end();
await once(log, "close");
assert.equal(fs.readFileSync("logs/out", "utf8"), "é1\né2\n");

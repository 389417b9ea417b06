import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import fsp from "node:fs/promises";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

const fd = fs.openSync("file", "w+");
assert.equal(fs.writeSync(fd, "0123456789"), 10);
assert.equal(fs.writeSync(fd, Buffer.from("abcd"), { offset: 1, length: 2, position: 0 }), 2);
assert.equal(fs.writevSync(fd, [Buffer.from("X"), new Uint8Array([89])]), 2);

const small = Buffer.alloc(4, ".");
assert.equal(fs.readSync(fd, small, 1, 2, 1n), 2);
assert.equal(small.toString(), ".c2.");
const halves = [Buffer.alloc(2), new Uint16Array(1)];
assert.equal(fs.readvSync(fd, halves, 8), 4);
assert.deepEqual([halves[0].toString(), halves[1][0]], ["89", 0x5958]);
assert.deepEqual(await promisify(fs.read)(fd, small, 0, 4, 0), { bytesRead: 4, buffer: Buffer.from("bc23") });
assert.throws(() => fs.readSync(fd, small, 2, 3, 0), { code: "ERR_OUT_OF_RANGE" });

fs.ftruncateSync(fd, 3);
fs.fchmodSync(fd, "640");
fs.futimesSync(fd, 1, new Date(1_500_000_000_123));
const stats = fs.fstatSync(fd);
assert.deepEqual([stats.size, stats.mode & 0o777, stats.mtime.getTime()], [3, 0o640, 1_500_000_000_123]);
assert.equal(fs.fstatSync(fd, { bigint: true }).atimeNs, 1_000_000_000n);
assert.equal(fs.readFileSync(`/dev/fd/${fs.openSync("file")}`, "utf8"), "bc2");
await promisify(fs.close)(fd);
assert.throws(() => fs.fstatSync(fd), { code: "EBADF" });

assert.equal(fs.writeSync(1, "through descriptor 1\n"), 21);

const handle = await fsp.open("lines", "w+");
await handle.writeFile("one\n");
assert.equal((await handle.write("two\n")).bytesWritten, 4);
assert.equal((await handle.read(Buffer.alloc(3), 0, 3, 4)).buffer.toString(), "two");
const closed = once(handle, "close");
assert.deepEqual(await Array.fromAsync(handle.readLines({ start: 0 })), ["one", "two"]);
await closed;
await handle.close();
assert.equal(handle.fd, -1);
await assert.rejects(handle.stat(), { code: "EBADF", message: "file closed" });

assert.equal(await text((await fsp.open("lines")).readableWebStream({ autoClose: true })), "one\ntwo\n");

// Closing a handle lets its stream write what it holds.
const output = await fsp.open("output", "w");
const stream = output.createWriteStream();
stream.write("a");
stream.write("b");
await output.close();
assert.equal(fs.readFileSync("output", "utf8"), "ab");

import assert from "node:assert/strict";

const letters = Buffer.from("abcabc");
assert.deepEqual([letters.indexOf("c"), letters.indexOf("c", -2), letters.lastIndexOf("ab", 2)], [2, 5, 0]);
assert.deepEqual([letters.indexOf(99, 3), letters.indexOf("c", 0, 2), letters.indexOf("", 9)], [5, -1, 6]);
assert.equal(Buffer.from("\0a\0b\0").indexOf("a", 0, "utf16le"), -1);
assert.deepEqual([letters.compare(Buffer.from("abd")), letters.compare(letters, 3, 6, 0, 3)], [-1, 0]);

assert.equal(Buffer.alloc(7, "xyz").fill("ff", 1, 3, "hex").toString("latin1"), "xÿÿxyzx");
assert.equal(Buffer.concat([letters, Uint8Array.of(33)], 8).toString(), "abcabc!\0");
assert.equal(Buffer.from("abcd").swap16().swap32().toString(), "cdab");
assert.deepEqual(Buffer.from(JSON.parse(JSON.stringify(letters))), letters);
assert.ok(Buffer.isBuffer(letters.map((byte) => byte + 1)));

const overlapping = Buffer.from("abcdef");
assert.equal(overlapping.copy(overlapping, 1, 0, 4), 4);
overlapping.slice(-1).fill("!");
assert.equal(overlapping.toString(), "aabcd!");

const memory = new ArrayBuffer(9);
const [bytes, view] = [Buffer.from(memory), new DataView(memory)];
const samples = [
  ["Int16", "Int16", -2],
  ["UInt16", "Uint16", 65000],
  ["Int32", "Int32", -123456789],
  ["UInt32", "Uint32", 4_000_000_000],
  ["Float", "Float32", 1.5],
  ["Double", "Float64", Math.PI],
  ["BigInt64", "BigInt64", -(2n ** 62n) - 3n],
  ["BigUInt64", "BigUint64", 2n ** 63n + 5n],
];
for (const [type, viewType, value] of samples) {
  for (const order of ["LE", "BE"]) {
    bytes[`write${type}${order}`](value, 1);
    assert.equal(view[`get${viewType}`](1, order === "LE"), value);
    assert.equal(bytes[`read${type}${order}`](1), value);
  }
}
assert.equal(bytes.writeIntBE(-(2 ** 40) - 1, 0, 6), 6);
assert.equal(bytes.readIntBE(0, 6), -(2 ** 40) - 1);
assert.throws(() => bytes.readUInt32LE(6), { code: "ERR_OUT_OF_RANGE", message: />= 0 and <= 5\. Received 6$/ });
assert.throws(() => bytes.writeUInt8(256), { code: "ERR_OUT_OF_RANGE" });

// A transfer of the pool would empty every small Buffer.
assert.throws(() => letters.buffer.transfer(), TypeError);
assert.equal(letters.toString(), "abcabc");

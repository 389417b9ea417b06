import assert from "node:assert/strict";
import v8 from "node:v8";

const value = {
  map: new Map([[1n, new Set([new Date(5)])]]),
  bytes: Buffer.from("hi"),
  floats: new Float64Array([1.5]),
};
value.self = value;
assert.deepEqual(v8.deserialize(v8.serialize(value)), value);
assert.equal(v8.serialize(Buffer.from("hi")).toString("hex"), "ff0f5c0a026869");
assert.throws(() => v8.serialize({ run() {} }), { message: /could not be cloned/ });
assert.throws(() => v8.deserialize(Buffer.from("nonsense")), { message: /Unable to deserialize/ });
assert.throws(() => v8.deserialize(Buffer.from("ff0f5c0a7f68", "hex")), { message: "ReadRawBytes() failed" });

const writer = new v8.Serializer();
writer.writeHeader();
writer.writeUint64(1, 2);
writer.writeDouble(0.25);
writer.writeValue(["x"]);
const reader = new v8.Deserializer(writer.releaseBuffer());
reader.readHeader();
assert.deepEqual([reader.readUint64(), reader.readDouble(), reader.readValue()], [[1, 2], 0.25, ["x"]]);
assert.throws(() => reader.readUint32(), { message: "ReadUint32() failed" });

const heap = v8.getHeapStatistics();
assert.ok(heap.used_heap_size > 0 && heap.used_heap_size < heap.heap_size_limit);
assert.ok(v8.getHeapSpaceStatistics().some(({ space_name }) => space_name === "old_space"));

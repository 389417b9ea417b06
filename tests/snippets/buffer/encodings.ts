import assert from "node:assert/strict";
import { atob, btoa, isAscii, isUtf8, transcode } from "node:buffer";

const text = "héllo, wörld 🌍";
for (const encoding of ["utf8", "UTF-8", "utf16le", "ucs2"]) {
  assert.equal(Buffer.from(text, encoding).toString(encoding), text);
  assert.equal(Buffer.byteLength(text, encoding), Buffer.from(text, encoding).length);
}

// Past a megabyte, V8 adopts the text in place of copying it.
for (const length of [0, 1, 2, 3, 100, 2_000_001]) {
  const bytes = Buffer.alloc(length, Buffer.from([0, 251, 255, 62, 63, 128, 7]));
  assert.equal(bytes.toString("base64"), bytes.toBase64());
  assert.equal(bytes.toString("hex"), bytes.toHex());
  for (const encoding of ["base64", "base64url", "hex", "latin1"]) {
    assert.ok(Buffer.from(bytes.toString(encoding), encoding).equals(bytes), `${encoding} of ${length}`);
  }
  assert.ok(Buffer.from(bytes.toString("base64").replace(/.{76}/g, "$&\r\n"), "base64").equals(bytes));
}

assert.equal(Buffer.from("YW55=YW55", "base64").toString(), "any");
assert.equal(Buffer.from("1ag123", "hex").toString("hex"), "1a");
assert.equal(Buffer.from("\ud800").toString("hex"), "efbfbd");
assert.equal(Buffer.from([0xef, 0xbb, 0xbf, 0xe2, 0x82, 0x41]).toString(), "\ufeff\ufffdA");
assert.equal(Buffer.from([0xe9]).toString("ascii"), "i");
assert.equal(Buffer.from([0, 0x61, 0, 0x62]).subarray(1).toString("utf16le"), "a");
assert.equal(Buffer.alloc(4).write("aé€"), 3);
assert.throws(() => Buffer.from("a", "utf32"), { code: "ERR_UNKNOWN_ENCODING", message: "Unknown encoding: utf32" });

assert.deepEqual(
  [isUtf8(Buffer.from(text)), isUtf8(Buffer.of(0xff)), isAscii(Buffer.from(text))],
  [true, false, false],
);
assert.equal(transcode(Buffer.from("é€"), "utf8", "latin1").toString("latin1"), "é?");
assert.equal(atob(` ${btoa("é")}\n`), "é");
assert.throws(() => btoa("€"), { name: "InvalidCharacterError" });

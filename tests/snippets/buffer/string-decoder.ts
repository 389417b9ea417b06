import assert from "node:assert/strict";
import { StringDecoder } from "node:string_decoder";

const samples = [Buffer.from("aé€🌍z"), Buffer.from("a🌍z", "utf16le"), Buffer.from("f09f41e282c3ffe2", "hex")];
for (const bytes of samples) {
  for (const encoding of ["utf8", "utf16le", "base64", "base64url", "hex", "latin1"]) {
    for (let step = 1; step <= 5; step++) {
      const decoder = new StringDecoder(encoding);
      let text = "";
      for (let at = 0; at < bytes.length; at += step) text += decoder.write(bytes.subarray(at, at + step));
      assert.equal(text + decoder.end(), bytes.toString(encoding), `${encoding} in steps of ${step}`);
    }
  }
}

const decoder = new StringDecoder();
assert.equal(decoder.write(Buffer.of(0x61, 0xe2, 0x82)), "a");
assert.deepEqual([decoder.lastNeed, decoder.lastTotal], [1, 3]);
assert.equal(decoder.end(), "\ufffd");
assert.throws(() => new StringDecoder("utf32"), { code: "ERR_UNKNOWN_ENCODING" });

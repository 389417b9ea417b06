import assert from "node:assert/strict";
import { createHash, createHmac, getHashes, hash, subtle } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

// The first bytes of each standard's published digest of "abc".
const digests = {
  md5: "900150983cd24fb0",
  sha1: "a9993e364706816a",
  sha256: "ba7816bf8f01cfea",
  "RSA-SHA512": "ddaf35a193617aba",
  "sha512-256": "53048e2681941ef9",
  "sha3-256": "3a985da74fe225b2",
  ripemd160: "8eb208f7e05d987a",
  blake2b512: "ba80a53f981c4d0d",
};
for (const [name, start] of Object.entries(digests)) {
  assert.ok(getHashes().includes(name));
  assert.equal(hash(name, "abc").slice(0, 16), start);
  assert.equal(createHash(name).update("61", "hex").update(Buffer.from("bc")).digest("hex"), hash(name, "abc"));
}
assert.equal(createHash("shake128", { outputLength: 4 }).digest("hex"), "7f9c2ba4");
assert.equal(
  createHmac("sha256", "Jefe").update("what do ya want for nothing?").digest("hex"),
  "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
);

const abc = hash("sha256", "abc", "buffer");
assert.deepEqual(await buffer(Readable.from(["a", "bc"]).pipe(createHash("sha256"))), abc);
assert.deepEqual(Buffer.from(await subtle.digest("SHA-256", Buffer.from("abc"))), abc);

const prefix = createHash("sha256").update("ab");
assert.deepEqual(prefix.copy().update("c").digest(), abc);
// Enough abandoned state to pass the memory limit if it were kept, around one hash that must survive.
for (let count = 0; count < 500_000; count++) createHmac("sha3-256", "key");
assert.deepEqual(prefix.update("c").digest(), abc);

assert.throws(() => prefix.digest(), { code: "ERR_CRYPTO_HASH_FINALIZED" });
assert.throws(() => createHash("sha0"), /Digest method not supported/);

import assert from "node:assert/strict";
import nodeCrypto, { createCipheriv, createDecipheriv, createSecretKey, generateKeyPairSync } from "node:crypto";
import { types } from "node:util";

const [key, iv] = [Buffer.alloc(32, 1), Buffer.alloc(12, 2)];

for (const name of ["aes-256-gcm", "aes-256-ccm", "chacha20-poly1305"]) {
  const cipher = createCipheriv(name, key, iv, { authTagLength: 16 });
  const sealed = Buffer.concat([cipher.update("secret"), cipher.final()]);
  const open = (data, tag) => {
    const decipher = createDecipheriv(name, key, iv, { authTagLength: 16 });
    if (tag) decipher.setAuthTag(tag);
    return decipher.update(data, null, "utf8") + decipher.final("utf8");
  };
  const tag = cipher.getAuthTag();
  assert.equal(open(sealed, tag), "secret");
  assert.throws(() => open(sealed.subarray(1), tag), /unable to authenticate/);
  assert.throws(() => open(sealed), /unable to authenticate/);
  assert.throws(() => open(sealed, tag.subarray(0, 4)), { code: "ERR_CRYPTO_INVALID_AUTH_TAG" });
}

const decrypt = (data) => {
  const decipher = createDecipheriv("aes-256-cbc", key, Buffer.alloc(16));
  return [decipher.update(data), decipher.final()];
};
assert.throws(() => decrypt(Buffer.alloc(16)), { code: "ERR_OSSL_BAD_DECRYPT" });
assert.throws(() => decrypt(Buffer.alloc(15)), { code: "ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH" });
assert.throws(() => createCipheriv("aes-128-gcm", key, iv), { code: "ERR_CRYPTO_INVALID_KEYLEN" });
assert.throws(() => createCipheriv("aes-256-cbc", key, iv), { code: "ERR_CRYPTO_INVALID_IV" });
assert.throws(() => createCipheriv("rot13", key, iv), { code: "ERR_CRYPTO_UNKNOWN_CIPHER" });

for (const [use, name] of [
  [() => createCipheriv("des-ede3-cbc", key.subarray(0, 24), iv.subarray(0, 8)), "des-ede3-cbc"],
  [() => generateKeyPairSync("ed448"), "ed448"],
  [() => nodeCrypto.createECDH("brainpoolP256r1"), "brainpoolP256r1"],
  [() => nodeCrypto.createHash("sm3"), "sm3"],
]) {
  if (inIsolate()) assert.throws(use, { code: "ERR_NOT_SUPPORTED", message: new RegExp(`${name}.*openssl`) });
  else assert.ok(use());
}

// Seeded damage to a key gives a key or a coded error, never a fault of the parser's.
const der = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "der", type: "pkcs8" });
const noise = nodeCrypto.createHash("shake128", { outputLength: 1000 }).digest();
let refused = 0;
for (let at = 0; at < noise.length; at += 2) {
  const damaged = Buffer.from(der);
  damaged[noise[at] % 36] = noise[at + 1];
  try {
    nodeCrypto.createPrivateKey({ key: damaged, format: "der", type: "pkcs8" });
  } catch (error) {
    assert.match(error.code, /^ERR_(OSSL_|NOT_SUPPORTED$)/);
    refused++;
  }
}
assert.ok(refused > 300);

const hidden = await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, false, ["encrypt"]);
assert.ok(hidden instanceof CryptoKey && crypto instanceof Crypto && crypto.subtle instanceof SubtleCrypto);
await assert.rejects(crypto.subtle.exportKey("raw", hidden), { name: "InvalidAccessError" });
await assert.rejects(crypto.subtle.decrypt({ name: "AES-GCM", iv }, hidden, key), { name: "InvalidAccessError" });

assert.deepEqual(
  ["Ed25519", "Ed448", "AES-GCM"].map((name) => SubtleCrypto.supports("sign", name)),
  [true, !inIsolate(), false],
);
assert.ok(nodeCrypto.ECDH("prime256v1") instanceof nodeCrypto.ECDH);

assert.deepEqual([types.isCryptoKey(hidden), types.isKeyObject(hidden)], [true, false]);
assert.equal(types.isKeyObject(createSecretKey(key)), true);
assert.deepEqual(createSecretKey(key), createSecretKey(key));
assert.notDeepEqual(createSecretKey(key), createSecretKey(iv));

// Whatever is deterministic must give the bytes that the `node` on the PATH gives.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

async function results(crypto) {
  const bytes = (length, seed = "") => crypto.createHash("shake256", { outputLength: length }).update(seed).digest();
  const hex = (data) => Buffer.from(data).toString("hex");
  const out = {};

  for (const name of ["md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha512-256", "sha3-256", "blake2b512"]) {
    const hash = crypto.createHash(name).update(bytes(200));
    out[name] = [
      hash.copy().update("é").digest("hex"),
      hash.digest("hex"),
      ...[0, 64, 200].map((length) => crypto.createHmac(name, bytes(length)).update(bytes(300)).digest("hex")),
      hex(crypto.pbkdf2Sync("password", "salt", 3, 70, name)),
      hex(crypto.hkdfSync(name, "key", "salt", "info", 70)),
    ];
  }
  out.scrypt = hex(crypto.scryptSync("password", "salt", 40, { N: 64, r: 2, p: 3 }));

  const modes = ["ecb", "cbc", "cfb", "cfb8", "ofb", "ctr", "gcm", "ccm"];
  const aes = [128, 192, 256].flatMap((bits) => modes.map((mode) => `aes-${bits}-${mode}`));
  for (const name of [...aes, "chacha20", "chacha20-poly1305"]) {
    const { keyLength, ivLength = 0 } = crypto.getCipherInfo(name);
    const hasTag = /gcm|ccm|poly/.test(name);
    for (const length of [1, 15, 16, 33, 1100]) {
      const plain = bytes(length, name);
      const run = (create, input, tag) => {
        const iv = bytes(name.endsWith("gcm") && length < 40 ? length : ivLength, "iv");
        const cipher = create(name, bytes(keyLength), iv, hasTag ? { authTagLength: 12 } : {});
        if (tag) cipher.setAuthTag(tag);
        if (hasTag) cipher.setAAD(bytes(length === 1100 ? 70000 : length), { plaintextLength: length });
        const parts = name.endsWith("ccm")
          ? [input]
          : [input.subarray(0, 7), input.subarray(7, 30), input.subarray(30)];
        return [Buffer.concat([...parts.map((part) => cipher.update(part)), cipher.final()]), cipher];
      };
      const [sealed, cipher] = run(crypto.createCipheriv, plain);
      const tag = hasTag ? cipher.getAuthTag() : "";
      out[`${name} ${length}`] = [hex(sealed), hex(tag), run(crypto.createDecipheriv, sealed, tag)[0].equals(plain)];
    }
  }
  out.wrap = hex(crypto.createCipheriv("id-aes128-wrap", bytes(16), bytes(8)).update(bytes(24)));
  out.wrapPad = hex(crypto.createCipheriv("id-aes256-wrap-pad", bytes(32), bytes(4)).update(bytes(21)));

  for (const curve of ["prime256v1", "secp256k1", "secp384r1", "secp521r1"]) {
    const [own, other] = ["a", "b"].map((seed) => crypto.createECDH(curve).setPrivateKey(bytes(31, seed)));
    out[curve] = [own.getPublicKey("hex", "hybrid"), hex(own.computeSecret(other.getPublicKey(null, "compressed")))];
  }
  for (const group of [1, 2, 5, 14, 15, 16, 17, 18])
    out[group] = crypto.getDiffieHellman(`modp${group}`).getPrime("hex");
  const exchange = crypto.createDiffieHellman(out[2], "hex", 2).setPrivateKey(bytes(32));
  out.exchange = [exchange.generateKeys("hex"), hex(exchange.computeSecret(bytes(100)))];

  const { subtle } = crypto;
  const key = (algorithm, usage) => subtle.importKey("raw", bytes(32), algorithm, false, [usage]);
  for (const algorithm of [
    { name: "AES-CBC", iv: bytes(16) },
    { name: "AES-CTR", counter: Buffer.alloc(16, 0xff), length: 20 },
    { name: "AES-GCM", iv: bytes(12), additionalData: bytes(5), tagLength: 96 },
  ]) {
    out[algorithm.name] = hex(await subtle.encrypt(algorithm, await key(algorithm.name, "encrypt"), bytes(50)));
  }
  for (const name of ["PBKDF2", "HKDF"]) {
    const algorithm = { name, hash: "SHA-384", salt: bytes(8), info: bytes(3), iterations: 5 };
    const hmac = { name: "HMAC", hash: "SHA-512" };
    const derived = await subtle.deriveKey(algorithm, await key(name, "deriveKey"), hmac, true, ["sign"]);
    out[name] = [
      await subtle.exportKey("jwk", derived),
      hex(await subtle.sign("HMAC", derived, bytes(9))),
      hex(await subtle.wrapKey("raw", derived, await key("AES-KW", "wrapKey"), "AES-KW")),
    ];
  }
  return out;
}

const script = `(${results})(require("crypto")).then((out) => console.log(JSON.stringify(out)))`;
const expected = JSON.parse(execFileSync("node", ["-e", script]));
assert.ok(Object.keys(expected).length > 150);
assert.deepEqual(await results(require("node:crypto")), expected);

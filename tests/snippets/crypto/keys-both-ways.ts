// Keys, signatures and ciphertexts made here are read by the `node` on the PATH, and the other way round.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

async function make(crypto) {
  const { RSA_PKCS1_PSS_PADDING } = crypto.constants;
  const pairs = [
    ["rsa", { modulusLength: 1025 }, "pkcs1", [{}, { padding: RSA_PKCS1_PSS_PADDING, saltLength: 9 }]],
    ["rsa-pss", { modulusLength: 1024 }, "pkcs8", [{}]],
    ["rsa-pss", { modulusLength: 1024, hashAlgorithm: "sha384", mgf1HashAlgorithm: "sha1" }, "pkcs8", [{}]],
    ...["P-256", "secp256k1", "P-384", "P-521"].map((namedCurve) => [
      "ec",
      { namedCurve },
      "sec1",
      [{}, { dsaEncoding: "ieee-p1363" }],
    ]),
    ["ed25519", {}, "pkcs8", [{}]],
    ["x25519", {}, "pkcs8", []],
  ].map(([kind, options, type, schemes]) => {
    const { privateKey, publicKey } = crypto.generateKeyPairSync(kind, options);
    const digest = kind === "ed25519" ? null : "sha384";
    const lock = { format: "pem", cipher: "aes-256-cbc", passphrase: "open" };
    const other = ["ec", "x25519"].includes(kind) && crypto.generateKeyPairSync(kind, options);
    const oaep = { key: publicKey, oaepHash: "sha256", oaepLabel: Buffer.from("label") };
    return {
      kind,
      type,
      digest,
      pem: privateKey.export({ format: "pem", type }),
      spki: publicKey.export({ format: "pem", type: "spki" }),
      jwk: kind !== "rsa-pss" && privateKey.export({ format: "jwk" }),
      locked: [type, "pkcs8"].map((type) => privateKey.export({ ...lock, type })),
      signatures: schemes.map((scheme) => [
        scheme,
        crypto.sign(digest, Buffer.from("signed"), { key: privateKey, ...scheme }).toString("hex"),
      ]),
      sealed: kind === "rsa" && crypto.publicEncrypt(oaep, Buffer.from("secret")).toString("hex"),
      agreed: other && [
        other.publicKey.export({ format: "pem", type: "spki" }),
        crypto.diffieHellman({ privateKey: other.privateKey, publicKey }).toString("hex"),
      ],
    };
  });

  const rsa = { modulusLength: 1024, publicExponent: new Uint8Array([1, 0, 1]), hash: "SHA-256", saltLength: 32 };
  const web = [];
  for (const name of ["RSASSA-PKCS1-v1_5", "RSA-PSS", "ECDSA", "Ed25519"]) {
    const algorithm = { name, ...rsa, namedCurve: "P-384" };
    const { privateKey, publicKey } = await crypto.subtle.generateKey(algorithm, false, ["sign", "verify"]);
    const signature = Buffer.from(await crypto.subtle.sign(algorithm, privateKey, Buffer.from("signed")));
    const { alg: _namedDifferentlyByOldNode, ...jwk } = await crypto.subtle.exportKey("jwk", publicKey);
    web.push([algorithm, jwk, signature.toString("hex")]);
  }
  return JSON.stringify({ pairs, web });
}

async function check(crypto, assert, { pairs, web }) {
  for (const { kind, type, digest, pem, spki, jwk, locked, signatures, sealed, agreed } of pairs) {
    const privateKey = crypto.createPrivateKey(pem);
    assert.equal(privateKey.asymmetricKeyType, kind);
    assert.equal(privateKey.export({ format: "pem", type }), pem);
    assert.equal(crypto.createPublicKey(privateKey).export({ format: "pem", type: "spki" }), spki);
    if (jwk) assert.ok(crypto.createPrivateKey({ key: jwk, format: "jwk" }).equals(privateKey));
    for (const key of locked) {
      assert.ok(crypto.createPrivateKey({ key, passphrase: "open" }).equals(privateKey));
      assert.throws(() => crypto.createPrivateKey({ key, passphrase: "wrong" }));
    }
    for (const [scheme, signature] of signatures) {
      const verify = (text) =>
        crypto.verify(digest, Buffer.from(text), { key: spki, ...scheme }, Buffer.from(signature, "hex"));
      assert.deepEqual([kind, verify("signed"), verify("forged")], [kind, true, false]);
    }
    if (sealed) {
      const open = (label) =>
        crypto.privateDecrypt(
          { key: pem, oaepHash: "sha256", oaepLabel: Buffer.from(label) },
          Buffer.from(sealed, "hex"),
        );
      assert.equal(String(open("label")), "secret");
      assert.throws(() => open("other"), { code: "ERR_OSSL_RSA_OAEP_DECODING_ERROR" });
    }
    if (agreed) {
      const publicKey = crypto.createPublicKey(agreed[0]);
      assert.equal(crypto.diffieHellman({ privateKey, publicKey }).toString("hex"), agreed[1]);
    }
  }
  for (const [algorithm, jwk, signature] of web) {
    const key = await crypto.subtle.importKey("jwk", jwk, algorithm, true, ["verify"]);
    const verify = (text) => crypto.subtle.verify(algorithm, key, Buffer.from(signature, "hex"), Buffer.from(text));
    assert.deepEqual([await verify("signed"), await verify("forged")], [true, false]);
  }
  return pairs.length + web.length;
}

const inNode = (call, input) =>
  execFileSync("node", ["--no-warnings", "-e", `${call}.then((result) => console.log(String(result)))`], { input });
const ours = require("node:crypto");

assert.equal(await check(ours, assert, JSON.parse(inNode(`(${make})(require("crypto"))`))), 13);
const call = `(${check})(require("crypto"), require("assert/strict"), JSON.parse(require("fs").readFileSync(0)))`;
assert.equal(Number(inNode(call, await make(ours))), 13);

// Checks node:crypto against the vectors of Project Wycheproof. `make wycheproof` runs this as a snippet.
// A check gives whether the vector was accepted with the right result. One that throws has refused it.
import crypto from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const directory = join(process.argv[2], "testvectors_v1");
const { RSA_PKCS1_PADDING, RSA_PKCS1_PSS_PADDING } = crypto.constants;
const CURVES = "secp(256[kr]1|384r1|521r1)";
const NODE_CURVES = { secp256r1: "prime256v1" };

class WrongResult extends Error {}

const hex = (text) => Buffer.from(text, "hex");
const digest = (name) => name.toLowerCase().replace("sha-", "sha").replace("/", "-");
const spki = (text) => crypto.createPublicKey({ key: hex(text), format: "der", type: "spki" });
const pkcs8 = (text) => crypto.createPrivateKey({ key: hex(text), format: "der", type: "pkcs8" });
// The vectors have a draft's name for this curve.
const jwk = (key) => ({ key: { ...key, crv: key.crv?.replace("P-256K", "secp256k1") }, format: "jwk" });
const all = (cipher, data) => Buffer.concat([cipher.update(hex(data)), cipher.final()]);
const same = (bytes, text) => hex(text).equals(Buffer.from(bytes));

/** To accept a vector and give something else is a failure, whatever the vector expects. */
function gives(bytes, text) {
  if (!same(bytes, text)) throw new WrongResult();
  return true;
}

const cipher = (name, fixedIv) => (test, group) => {
  const start = (create) => create(name(group), hex(test.key), hex(fixedIv ?? test.iv));
  const plain = all(start(crypto.createDecipheriv), test.ct);
  // OpenSSL takes no input as nothing to unwrap, and gives no key.
  if (test.ct === "") return false;
  return gives(plain, test.msg) && gives(all(start(crypto.createCipheriv), test.msg), test.ct);
};

const aead = (name) => (test, group) => {
  const start = (create) => create(name(group), hex(test.key), hex(test.iv), { authTagLength: group.tagSize / 8 });
  const aad = [hex(test.aad), { plaintextLength: test.ct.length / 2 }];
  const opening = start(crypto.createDecipheriv).setAuthTag(hex(test.tag));
  gives(all(opening.setAAD(...aad), test.ct), test.msg);
  const sealing = start(crypto.createCipheriv).setAAD(...aad);
  return gives(all(sealing, test.msg), test.ct) && gives(sealing.getAuthTag(), test.tag);
};

const signature = (options) => (test, group) => {
  group.key ??= spki(group.publicKeyDer);
  const key = { key: group.key, ...options?.(group) };
  return crypto.verify(group.sha && digest(group.sha), hex(test.msg), key, hex(test.sig));
};

const agreement = (own, other) => (test) =>
  gives(crypto.diffieHellman({ privateKey: own(test.private), publicKey: other(test.public) }), test.shared);

function agreeOnPoint(test, { curve }) {
  const own = crypto.createECDH(NODE_CURVES[curve] ?? curve);
  own.setPrivateKey(hex(test.private));
  return gives(own.computeSecret(hex(test.public)), test.shared);
}

function decrypt(test, group, options) {
  group.key ??= pkcs8(group.privateKeyPkcs8);
  return crypto.privateDecrypt({ key: group.key, ...options }, hex(test.ct));
}

function decryptOaep(test, group) {
  const options = { oaepHash: digest(group.sha), mgf1Hash: digest(group.mgfSha), oaepLabel: hex(test.label) };
  return gives(decrypt(test, group, options), test.msg);
}

const aes = (mode) => (group) => `aes-${group.keySize}-${mode}`;
const wrap = (mode) => (group) => `id-aes${group.keySize}-${mode}`;
const hashOf = (file) => /sha\w+(?=_test)/.exec(file)[0].replace("_", "-");
const asIs = (key) => key;

/** The files that a check takes, and the vectors among them that Node's interface cannot express. */
const CHECKS = [
  ["aes_cbc_pkcs5", cipher(aes("cbc"))],
  ["aes_wrap", cipher(wrap("wrap"), "a6".repeat(8))],
  ["aes_kwp", cipher(wrap("wrap-pad"), "a65959a6")],
  ["aes_gcm", aead(aes("gcm")), (group) => group.ivSize > 1024],
  ["aes_ccm", aead(aes("ccm"))],
  ["chacha20_poly1305", aead(() => "chacha20-poly1305")],
  [`ecdsa_${CURVES}_sha[\\d_]+`, signature()],
  [`ecdsa_${CURVES}_sha[\\d_]+_p1363`, signature(() => ({ dsaEncoding: "ieee-p1363" }))],
  ["ed25519", signature()],
  ["rsa_signature_.*", signature()],
  [
    "rsa_pss_(\\d+_sha\\d.*|misc.*)",
    signature((group) => ({ padding: RSA_PKCS1_PSS_PADDING, saltLength: group.sLen })),
    (group) => group.type === "RsassaPssVerify" && group.sha !== group.mgfSha,
  ],
  [
    "rsa_pkcs1_\\d+_sig_gen",
    (test, group) => gives(crypto.sign(digest(group.sha), hex(test.msg), pkcs8(group.privateKeyPkcs8)), test.sig),
  ],
  // Bad padding gives a decoy, since an error would let an observer decrypt.
  ["rsa_pkcs1_\\d+", (test, group) => same(decrypt(test, group, { padding: RSA_PKCS1_PADDING }), test.msg)],
  ["rsa_(three_primes_)?oaep_.*", decryptOaep],
  [`ecdh_${CURVES}_ecpoint`, agreeOnPoint],
  [`ecdh_${CURVES}_pem`, agreement(asIs, asIs)],
  [`ecdh_${CURVES}_webcrypto|x25519_jwk`, agreement(jwk, jwk)],
  ["x25519_asn", agreement(pkcs8, spki)],
  [
    "hkdf_sha\\d+",
    ({ ikm, salt, info, size, okm }, _, file) =>
      gives(crypto.hkdfSync(hashOf(file), hex(ikm), hex(salt), hex(info), size), okm),
  ],
  [
    "pbkdf2_hmacsha\\d+",
    ({ password, salt, iterationCount, dkLen, dk }, _, file) =>
      gives(crypto.pbkdf2Sync(hex(password), hex(salt), iterationCount, dkLen, hashOf(file)), dk),
  ],
  [
    "hmac_sha.*",
    ({ key, msg, tag }, { tagSize }, file) => {
      const whole = crypto.createHmac(hashOf(file), hex(key)).update(hex(msg)).digest();
      return same(whole.subarray(0, tagSize / 8), tag);
    },
  ],
  ["primality", ({ value }) => value < "8" && crypto.checkPrimeSync(hex(value))],
];

function faultOf(check, test, group, file) {
  try {
    const isAccepted = check(test, group, file);
    if (test.result !== "acceptable" && isAccepted !== (test.result === "valid")) return `accepted: ${isAccepted}`;
  } catch (error) {
    if (error instanceof WrongResult) return "a wrong result";
    if (test.result === "valid") return `refused: ${error.message}`;
  }
  return undefined;
}

const totals = { files: 0, passed: 0, failed: 0, inexpressible: 0 };
for (const [pattern, check, isInexpressible] of CHECKS) {
  const files = readdirSync(directory).filter((file) => new RegExp(`^(${pattern})_test\\.json$`).test(file));
  if (files.length === 0) throw new Error(`${directory} has no file for ${pattern}`);
  totals.files += files.length;
  for (const file of files) {
    for (const group of JSON.parse(readFileSync(join(directory, file), "utf8")).testGroups) {
      if (isInexpressible?.(group)) {
        totals.inexpressible += group.tests.length;
        continue;
      }
      for (const test of group.tests) {
        const fault = faultOf(check, test, group, file);
        if (fault) console.log(`${file} ${test.tcId} (${test.result}, ${test.comment}): ${fault}`);
        totals[fault ? "failed" : "passed"]++;
      }
    }
  }
}
console.log(totals);
process.exitCode = totals.failed > 0 ? 1 : 0;

// Tokens, passwords and ciphers.
export default {
  jsonwebtoken: async ({ default: jwt }) => {
    const { privateKey, publicKey } = (await import("node:crypto")).generateKeyPairSync("rsa", { modulusLength: 2048 });
    return [
      jwt.sign({ iat: 1 }, "secret"),
      jwt.verify(jwt.sign({ iat: 1 }, privateKey, { algorithm: "RS256" }), publicKey),
    ];
  },
  jose: async (jose) => {
    const [signing, sealing] = [await jose.generateKeyPair("ES256"), await jose.generateKeyPair("ECDH-ES+A256KW")];
    const signed = await new jose.SignJWT({ a: 1 }).setProtectedHeader({ alg: "ES256" }).sign(signing.privateKey);
    const keys = jose.createLocalJWKSet({ keys: [await jose.exportJWK(signing.publicKey)] });
    const sealed = await new jose.EncryptJWT({ b: 2 })
      .setProtectedHeader({ alg: "ECDH-ES+A256KW", enc: "A256GCM" })
      .encrypt(sealing.publicKey);
    return [(await jose.jwtVerify(signed, keys)).payload, (await jose.jwtDecrypt(sealed, sealing.privateKey)).payload];
  },
  bcrypt: async ({ default: bcrypt }) => [
    await bcrypt.hash("a", "$2b$04$abcdefghijklmnopqrstuu"),
    await bcrypt.compare("a", await bcrypt.hash("a", 4)),
  ],
  bcryptjs: async ({ default: bcrypt }) => [
    await bcrypt.hash("a", "$2b$04$abcdefghijklmnopqrstuu"),
    await bcrypt.compare("a", await bcrypt.hash("a", 4)),
  ],
  argon2: ({ hash }) => hash("a", { salt: Buffer.alloc(16), memoryCost: 1024 }),
  "crypto-js": ({ default: { AES, HmacSHA256, enc } }) => [
    String(HmacSHA256("a", "b")),
    AES.decrypt(String(AES.encrypt("é", "c")), "c").toString(enc.Utf8),
  ],
  "node-forge": ({ default: { pki, md } }) => {
    const keys = pki.rsa.generateKeyPair(2048);
    const certificate = Object.assign(pki.createCertificate(), { publicKey: keys.publicKey });
    certificate.setSubject([{ name: "commonName", value: "a" }]);
    certificate.setIssuer(certificate.subject.attributes);
    certificate.sign(keys.privateKey, md.sha256.create());
    const copy = pki.certificateFromPem(pki.certificateToPem(certificate));
    return [copy.subject.getField("CN").value, copy.verify(copy)];
  },
  "@noble/hashes/sha3.js": ({ keccak_256 }) => Buffer.from(keccak_256(Uint8Array.of(1, 2, 3))).toString("hex"),
};

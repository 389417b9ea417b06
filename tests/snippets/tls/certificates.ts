// Each way in which a certificate is accepted or refused, under Node's codes.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import tls from "node:tls";

function make(name, options, subject = name) {
  const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key -subj /CN=${subject}`;
  execSync(`openssl req ${key} ${options} -out ${name}.pem`, { stdio: "pipe" });
  return { key: readFileSync(`${name}.key`, "utf8"), cert: readFileSync(`${name}.pem`, "utf8") };
}
const names = "-addext subjectAltName=DNS:localhost,DNS:*.wild.test,IP:127.0.0.1";
const by = (issuer) => `-CA ${issuer}.pem -CAkey ${issuer}.key`;
const leafOf = (issuer) => `-x509 ${by(issuer)} ${names} -addext basicConstraints=CA:FALSE`;
const bare = (issuer, days = 2) => `| openssl x509 -req ${by(issuer)} -days ${days}`;

const root = make("root", "-x509");
const impostor = make("impostor", "-x509", "root");
const middle = make("middle", `-x509 ${by("root")}`);
const leaf = make("leaf", leafOf("root"));
const deep = make("deep", leafOf("middle"));
const own = make("own", `-x509 ${names}`);
const old = make("old", bare("root"), "localhost");
const forged = make("forged", bare("impostor"), "localhost");
// It lasts for the second in which it is made.
const expired = make("expired", bare("root", 0), "localhost");
await sleep(1100);
const grandchild = make("grandchild", leafOf("leaf"));
const client = make("client", `${leafOf("root")} -addext extendedKeyUsage=clientAuth`);

/** What the server said of the client, or the client's error code. */
async function meet(serverOptions, clientOptions, inspect = (_socket) => {}) {
  const greet = (socket) => socket.end(`${socket.getPeerCertificate().subject?.CN} ${socket.authorizationError}`);
  const server = tls.createServer(serverOptions, greet);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const socket = tls.connect({ port: server.address().port, ...clientOptions }, () => inspect(socket));
  return text(socket)
    .catch((error) => error.code)
    .finally(() => server.close());
}
const OK = "undefined null";
const ca = root.cert;

for (const [expected, serverOptions, clientOptions] of [
  [OK, leaf, { ca }],
  [OK, leaf, { ca: [own.cert, Buffer.from(ca.replaceAll("\n", "\r\n"))], host: "127.0.0.1" }],
  [OK, leaf, { ca, servername: "a.wild.test" }],
  ["ERR_TLS_CERT_ALTNAME_INVALID", leaf, { ca, servername: "a.b.wild.test" }],
  ["ERR_TLS_CERT_ALTNAME_INVALID", leaf, { ca, servername: "wild.test" }],
  [OK, leaf, { ca, servername: "other.test", checkServerIdentity: () => undefined }],
  ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", leaf, {}],
  ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", leaf, { rejectUnauthorized: 0 }],
  [OK, leaf, { rejectUnauthorized: false }],
  ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", deep, { ca }],
  [OK, { ...deep, cert: deep.cert + middle.cert }, { ca }],
  [OK, { ...deep, ca: middle.cert }, { ca }],
  ["UNABLE_TO_GET_ISSUER_CERT_LOCALLY", { ...deep, cert: deep.cert + middle.cert }, {}],
  ["SELF_SIGNED_CERT_IN_CHAIN", { ...leaf, cert: leaf.cert + ca }, {}],
  ["DEPTH_ZERO_SELF_SIGNED_CERT", own, { ca }],
  [OK, own, { ca: own.cert }],
  [OK, old, { ca }],
  ["ERR_TLS_CERT_ALTNAME_INVALID", old, { ca, host: "127.0.0.1" }],
  ["CERT_HAS_EXPIRED", expired, { ca }],
  ["INVALID_PURPOSE", client, { ca }],
  ["client null", { ...leaf, ca, requestCert: true }, { ca, ...client }],
  ["ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED", { ...leaf, ca, requestCert: true }, { ca }],
  ["own DEPTH_ZERO_SELF_SIGNED_CERT", { ...leaf, ca, requestCert: true, rejectUnauthorized: false }, { ca, ...own }],
]) {
  assert.equal(await meet(serverOptions, clientOptions), expected);
}
assert.match(await meet(forged, { ca }), /SIGNATURE/);
assert.match(await meet({ ...grandchild, cert: grandchild.cert + leaf.cert }, { ca }), /^INVALID_/);
assert.match(await meet(grandchild, { ca: [leaf.cert, ca] }), /^INVALID_|^UNABLE_/);
assert.match(await meet({ ...leaf, ca, requestCert: true }, { ca, ...own }), /^(ECONNRESET)?$/);

let seen = {};
await meet(leaf, { ca }, (socket) => (seen = socket.getPeerCertificate(true)));
assert.deepEqual([{ ...seen.subject }, { ...seen.issuer }], [{ CN: "leaf" }, { CN: "root" }]);
assert.equal(seen.subjectaltname, "DNS:localhost, DNS:*.wild.test, IP Address:127.0.0.1");
assert.equal(seen.issuerCertificate.issuerCertificate, seen.issuerCertificate);
assert.equal(
  `notAfter=${seen.valid_to}\nserial=${seen.serialNumber}\nsha256 Fingerprint=${seen.fingerprint256}\n`,
  execSync("openssl x509 -in leaf.pem -noout -enddate -serial -fingerprint -sha256", { encoding: "utf8" }),
);

const parsed = new X509Certificate(leaf.cert);
assert.deepEqual([parsed.subject, parsed.ca, parsed.toString()], ["CN=leaf", false, leaf.cert]);
assert.deepEqual([parsed.checkHost("a.wild.test"), parsed.checkHost("leaf")], ["*.wild.test", undefined]);
assert.deepEqual(
  [root, impostor].map(({ cert }) => parsed.verify(new X509Certificate(cert).publicKey)),
  [true, false],
);

// Damage anywhere gives a certificate or the parser's own error.
let seed = 1;
function random(limit) {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}
let refused = 0;
for (let round = 0; round < 300; round++) {
  const damaged = Buffer.from(parsed.raw);
  damaged[random(damaged.length)] = random(256);
  try {
    new X509Certificate(damaged);
  } catch (error) {
    assert.match(error.code, /^ERR_OSSL_/);
    refused++;
  }
}
assert.ok(refused > 0);

const smuggled = { subject: {}, subjectaltname: 'DNS:"evil.test, DNS:good.test"' };
assert.equal(tls.checkServerIdentity("good.test", smuggled).code, "ERR_TLS_CERT_ALTNAME_INVALID");
assert.throws(() => tls.createSecureContext({ ...leaf, key: own.key }), { code: "ERR_OSSL_X509_KEY_VALUES_MISMATCH" });
assert.throws(() => tls.createSecureContext({ cert: "leaf.pem" }), { code: "ERR_OSSL_PEM_NO_START_LINE" });

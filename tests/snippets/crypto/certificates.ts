import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createPublicKey, generateKeyPairSync, X509Certificate } from "node:crypto";

const PEM = `-----BEGIN CERTIFICATE-----
MIICCjCCAbGgAwIBAgIUZzNZ6xVuGRyA834KTzQ/uqi1u+MwCgYIKoZIzj0EAwIw
LTEUMBIGA1UECgwLQ2Fmw6ksIEluYy4xFTATBgNVBAMMDGV4YW1wbGUudGVzdDAg
Fw0yNjEyMjUxOTAxMjFaGA8yMTI2MTIwMTE5MDEyMVowLTEUMBIGA1UECgwLQ2Fm
w6ksIEluYy4xFTATBgNVBAMMDGV4YW1wbGUudGVzdDBZMBMGByqGSM49AgEGCCqG
SM49AwEHA0IABGWAJAMNvp8sudeiq0eueU1dSE+IInCHQ/oSb4mshm3FIVPFexld
M7SbUPtf6El4dL9z5yWeDK57RaLuw/schn6jgawwgakwHQYDVR0OBBYEFPlekLfO
lEi7okM/VGxj9q8+vN00MB8GA1UdIwQYMBaAFPlekLfOlEi7okM/VGxj9q8+vN00
MA8GA1UdEwEB/wQFMAMBAf8wQQYDVR0RBDowOIIOKi5leGFtcGxlLnRlc3SHBH8A
AAGHECABDbgAAAAAAAAAAAAAABCBDmFAZXhhbXBsZS50ZXN0MBMGA1UdJQQMMAoG
CCsGAQUFBwMBMAoGCCqGSM49BAMCA0cAMEQCIC8uuYhotn4TSihG3y8No28X31JA
WNh6D0N4Dorf5VE7AiAdRw2vObtN77lY6QA05yUKJxTbDB6V+eo44tSr2alVag==
-----END CERTIFICATE-----
`;

function describe(certificate) {
  const hosts = ["a.example.test", "A.Example.test", "a.b.example.test", "example.test", ".example.test"];
  return JSON.stringify([
    ["subject", "issuer", "subjectAltName", "validTo", "keyUsage", "ca"].map((name) => certificate[name]),
    Object.entries(certificate.toLegacyObject())
      .filter(([, value]) => value !== undefined)
      .sort(([first], [second]) => (first < second ? -1 : 1)),
    hosts.map((host) => [certificate.checkHost(host), certificate.checkHost(host, { subject: "always" })]),
    ["127.0.0.1", "127.0.0.2", "2001:db8::10"].map((address) => certificate.checkIP(address)),
    ["a@EXAMPLE.test", "A@example.test"].map((address) => certificate.checkEmail(address)),
    certificate.checkIssued(certificate),
  ]);
}

const certificate = new X509Certificate(PEM.replaceAll("\n", "\r\n"));
const script = `console.log((${describe})(new (require("crypto").X509Certificate)(${JSON.stringify(PEM)})))`;
assert.deepEqual(JSON.parse(describe(certificate)), JSON.parse(execFileSync("node", ["-e", script])));

assert.equal(String(new X509Certificate(certificate.raw)), PEM);
assert.equal(certificate.verify(createPublicKey(PEM)), true);
assert.equal(certificate.verify(generateKeyPairSync("ec", { namedCurve: "P-256" }).publicKey), false);

const { raw } = certificate;
for (let length = 0; length < raw.length; length += 7) {
  assert.throws(() => new X509Certificate(raw.subarray(0, length)), { code: "ERR_OSSL_PEM_NO_START_LINE" });
}

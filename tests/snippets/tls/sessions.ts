import assert from "node:assert/strict";
import { execFile, execSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { duplexPair, PassThrough } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import tls from "node:tls";
import { promisify } from "node:util";

const subject = "-subj /CN=localhost -addext subjectAltName=DNS:localhost";
execSync("openssl genrsa -aes256 -passout pass:word -out k.pem 2048", { stdio: "pipe" });
execSync(`openssl req -x509 -key k.pem -passin pass:word ${subject} -out c.pem`);
const ca = readFileSync("c.pem");
const identity = { key: readFileSync("k.pem"), passphrase: "word", cert: ca };
assert.throws(() => tls.createServer({ ...identity, passphrase: "wrong" }), { code: "ERR_OSSL_BAD_DECRYPT" });

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server.address().port;
}
const codeOf = async (emitter, event = "error") => (await once(emitter, event))[0].code;

// Much data both ways at once, written before the handshake, in either version.
const echo = await portOf(tls.createServer({ ...identity, allowHalfOpen: true }, (socket) => socket.pipe(socket)));
const data = randomBytes(3_000_000);
for (const maxVersion of ["TLSv1.2", "TLSv1.3"]) {
  const socket = tls.connect(echo, "localhost", { ca, maxVersion }).end(data);
  await once(socket, "secureConnect");
  assert.deepEqual([socket.getProtocol(), socket.authorized, socket.remotePort], [maxVersion, true, echo]);
  assert.ok(data.equals(await buffer(socket)));
}

// A peer that is not trusted gets nothing of what was written.
const watchful = tls.createServer(identity);
const overheard = new Promise((resolve) => {
  watchful.on("tlsClientError", () => resolve(""));
  watchful.on("secureConnection", (socket) =>
    socket
      .on("data", resolve)
      .on("error", () => {})
      .on("close", () => resolve("")),
  );
});
assert.equal(await codeOf(tls.connect(await portOf(watchful)).end("private")), "DEPTH_ZERO_SELF_SIGNED_CERT");
assert.equal(String(await overheard), "");

const choosy = await portOf(
  tls.createServer(
    {
      ALPNProtocols: ["b", "a"],
      minVersion: "TLSv1.3",
      SNICallback: (_name, done) => setImmediate(done, null, tls.createSecureContext(identity)),
    },
    (socket) => socket.end(`${socket.servername} ${socket.alpnProtocol}`),
  ),
);
const offering = (options) => tls.connect({ port: choosy, servername: "localhost", ca, ...options });
assert.equal(await text(offering({ ALPNProtocols: ["a", "b"] })), "localhost b");
assert.equal(await text(offering({})), "localhost false");
assert.equal(await codeOf(offering({ ALPNProtocols: ["c"] })), "ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL");
assert.equal(await codeOf(offering({ maxVersion: "TLSv1.2" })), "ERR_SSL_TLSV1_ALERT_PROTOCOL_VERSION");

// Begun in the middle of a plain conversation.
const upgrading = net.createServer((plain) => {
  plain.once("data", () => {
    plain.write("go ahead");
    const secure = new tls.TLSSocket(plain, { isServer: true, ...identity });
    secure.on("data", (line) => secure.end(`${line}!`));
  });
});
const plain = net.connect(await portOf(upgrading), "localhost");
plain.write("STARTTLS");
await once(plain, "data");
const upgraded = tls.connect({ socket: plain, ca }, () => upgraded.write("hello"));
assert.equal(await text(upgraded), "hello!");

// Over any duplex, and over itself.
const [near, far] = duplexPair();
const outer = new tls.TLSSocket(far, { isServer: true, ...identity });
new tls.TLSSocket(outer, { isServer: true, ...identity }).end("nested");
assert.equal(await text(tls.connect({ socket: tls.connect({ socket: near, ca }), ca })), "nested");

// got does this as it loads.
assert.equal(typeof new tls.TLSSocket(new PassThrough())._handle._parentWrap.constructor, "function");

const abrupt = await portOf(net.createServer((socket) => socket.resume().end()));
assert.equal(await codeOf(tls.connect(abrupt)), "ECONNRESET");
assert.match(await codeOf(tls.connect(await portOf(http.createServer()))), /^ERR_SSL_(WRONG_VERSION|PACKET_LENGTH)/);
const impatient = tls.createServer({ ...identity, handshakeTimeout: 1 });
const silent = net.connect(await portOf(impatient));
assert.equal(await codeOf(impatient, "tlsClientError"), "ERR_TLS_HANDSHAKE_TIMEOUT");
silent.destroy();

// https, with our client on a kept connection, with fetch, and with another implementation.
let connections = 0;
const site = https.createServer(identity, (request, response) => response.end(`${request.socket.encrypted}`));
const url = `https://localhost:${await portOf(site.on("secureConnection", () => connections++))}/`;
for (let round = 0; round < 3; round++)
  assert.equal(await text((await once(https.get(url, { ca }), "response"))[0]), "true");
assert.equal(connections, 1);
assert.equal(await codeOf(https.get(url)), "DEPTH_ZERO_SELF_SIGNED_CERT");
assert.equal((await promisify(execFile)("curl", ["-sS", "--cacert", "c.pem", url])).stdout, "true");
await assert.rejects(fetch(url), ({ cause }) => cause.code === "DEPTH_ZERO_SELF_SIGNED_CERT");
process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0";
assert.equal(await (await fetch(url)).text(), "true");
assert.equal(await text((await once(https.get(url), "response"))[0]), "true");
site.close();

// The live service is reached only over TLS, so our binary is tried that way too.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { connect } from "node:net";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream";
import { test } from "node:test";
import { createServer } from "node:tls";
import { promisify } from "node:util";
import { removeHome } from "../kit/home.mjs";
import { startStandIn } from "./stand-in.mjs";

const BINARY = resolve(process.env.PI_RUN_CODE_BIN || join(import.meta.dirname, "../../target/release/pi-run-code"));

test("a run works over TLS, and an untrusted certificate never gets the token", async (t) => {
  const standIn = await startStandIn();
  t.after(() => standIn.stop());
  await standIn.create("dev");
  const home = fs.mkdtempSync("/var/tmp/pi-run-code-test-");
  t.after(() => removeHome(home));

  const [key, cert] = [join(home, "key.pem"), join(home, "cert.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stand-in";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", [...`${request} ${extensions}`.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });
  const front = createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (client) => {
    pipeline(client, connect(new URL(standIn.url).port, "127.0.0.1"), client, () => {});
  });
  await once(front.listen(0, "127.0.0.1").unref(), "listening");

  for (const directory of [".pi/agent", "project"]) fs.mkdirSync(join(home, directory), { recursive: true });
  const baseURL = `https://127.0.0.1:${front.address().port}`;
  fs.writeFileSync(join(home, ".pi/agent/sprites.json"), JSON.stringify({ baseURL }));
  const run = (env) =>
    promisify(execFile)(BINARY, ["run", "--sprite", "dev", "-e", "await $`hostname`.text()"], {
      cwd: join(home, "project"),
      env: { HOME: home, SPRITES_TOKEN: standIn.token, ...env },
    });

  await standIn.control("clearRequests");
  await assert.rejects(run({}), /cannot reach Sprites at https:.*certificate/);
  assert.deepEqual(await standIn.control("requests"), []);
  assert.equal((await run({ SSL_CERT_FILE: cert })).stdout.trim(), "dev");
});

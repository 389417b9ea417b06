import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { BINARY, eventually, Home, PI, ROOT } from "./pi.mjs";

/** A home that knows of no binary, and a copy of the extension with none beside it. */
async function withCheckout() {
  const home = await Home.create();
  delete home.env.PI_RUN_CODE_BIN;
  const checkout = join(home.path, "owner/checkout");
  for (const name of ["package.json", "pi"]) fs.cpSync(join(ROOT, name), join(checkout, name), { recursive: true });
  return { home, checkout };
}

function placeBinary(path) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.symlinkSync(BINARY, path);
  return path;
}

test("pi install <path> works, and the binary is looked for in order", async () => {
  const made = await withCheckout();
  await using home = made.home;
  home.extensions = [];
  home.env.PATH = [".", join(home.project, "bin"), join(home.path, "bin"), home.env.PATH].join(delimiter);
  await home.exec(PI, ["install", made.checkout]);

  // A snippet could have written these.
  placeBinary(join(home.project, "pi-run-code"));
  placeBinary(join(home.project, "bin/pi-run-code"));
  const pi = home.start();
  const missing = await pi.run("fs.writeFileSync('ran', '')");
  assert.match(missing.text, /^Failed: the pi-run-code binary is missing.*PI_RUN_CODE_BIN/);
  assert.ok(missing.isError && !home.has("ran"));

  for (const place of [
    join(home.path, "bin/pi-run-code"),
    join(made.checkout, "target/release/pi-run-code"),
    join(made.checkout, `../node_modules/pi-run-code-linux-${process.arch}/bin/pi-run-code`),
  ]) {
    placeBinary(place);
    await pi.send({ type: "new_session" });
    assert.equal((await pi.run("6 * 7")).text, "42");
    assert.ok((await pi.command("/run-code")).startsWith(`binary    ${place} `));
  }

  home.env.PI_RUN_CODE_BIN = join(home.path, "absent");
  assert.match((await home.oneShot(["1"])).results[0].text, /^Failed: PI_RUN_CODE_BIN names \S+absent/);
});

test("a binary that a snippet could have written is passed over, wherever in the project Pi starts", async () => {
  const made = await withCheckout();
  await using home = made.home;
  const [top, platform] = [home.project, `pi-run-code-linux-${process.arch}/bin/pi-run-code`];
  const installed = join(top, ".pi/npm/node_modules/pi-run-code");
  fs.cpSync(made.checkout, installed, { recursive: true });
  home.write({ "src/index.ts": "" });
  home.extensions = [installed];
  home.project = join(top, "src");
  home.env.PATH = [join(top, "node_modules/.bin"), home.env.PATH].join(delimiter);
  for (const planted of [platform, ".bin/pi-run-code"]) placeBinary(join(top, "node_modules", planted));
  assert.match((await home.oneShot(["6 * 7"])).results[0].text, /binary is missing/);

  placeBinary(join(installed, "..", platform));
  assert.equal((await home.oneShot(["6 * 7"])).results[0].text, "42");
});

/** Stands in for the real build, which takes minutes: it fails or ends when the test says so. */
const makefile = (signals) => `build:
	@printf '    Building [==>  ] 7/9: swc\\r' >&2
	@test ! -e ${signals}/fail || { echo 'cargo is missing' >&2; exit 1; }
	@for tick in $$(seq 1200); do test -e ${signals}/finish || sleep 0.05; done
	@mkdir -p $$CARGO_TARGET_DIR/release && cp ${BINARY} $$CARGO_TARGET_DIR/release/
`;

/** A git daemon for each connection, so that the port is ours from the start. */
async function serveGit(base) {
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const flags = ["daemon", "--inetd", "--export-all", "--log-destination=none", `--base-path=${base}`];
    spawn("git", flags, { stdio: [socket, socket, "ignore"] }).on("spawn", () => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

test("pi install git: offers a build, whose binary survives an update", async () => {
  const made = await withCheckout();
  await using home = made.home;
  home.extensions = [];
  home.write({ [join(made.checkout, "Makefile")]: makefile(home.project), fail: "" });
  const git = (...args) =>
    home.exec("git", ["-c", "user.name=T", "-c", "user.email=t@t.invalid", ...args], made.checkout);
  await git("init", "--initial-branch=main");
  await git("add", ".");
  await git("commit", "-m", "First");
  await using daemon = await serveGit(home.path);
  const source = `git:git://127.0.0.1:${daemon.address().port}/owner/checkout`;
  const online = (...args) => home.exec("env", ["-u", "PI_OFFLINE", "npm_config_offline=true", PI, ...args]);
  await online("install", source);

  const pi = home.start();
  pi.answer = () => true;
  const told = (words) => eventually(words, () => pi.ui("notify").some(({ message }) => message.includes(words)));
  await told("cargo is missing");
  assert.match((await pi.run("1")).text, /binary is missing.*\/run-code build/);
  assert.equal(pi.ui("confirm").length, 1);

  fs.rmSync(join(home.project, "fail"));
  const progress = pi.next("progress was shown", (event) => event.statusText?.includes("7/9"));
  await Promise.all([progress, pi.command("/run-code build")]);
  await pi.send({ type: "new_session" });
  assert.match((await pi.run("1")).text, /is on its way \(7\/9 steps\)\. Use the other tools/);
  home.write({ finish: "" });
  await told("run_code is ready");
  assert.equal((await pi.run("6 * 7")).text, "42");

  home.write({ [join(made.checkout, "NEWS")]: "" });
  await git("add", ".");
  await git("commit", "-m", "Second");
  await online("update", source);
  assert.ok(home.has("../.pi/agent/git/127.0.0.1/owner/checkout/NEWS"));
  assert.equal((await home.oneShot(["6 * 7"])).results[0].text, "42");
});

test("the manifest names no package but those that Pi provides, and has the binary's version", async () => {
  const manifest = JSON.parse(fs.readFileSync(join(ROOT, "package.json")));
  assert.deepEqual(
    Object.keys(manifest).filter((key) => /dependencies$|^scripts$/i.test(key)),
    ["peerDependencies"],
  );
  await using home = await Home.create();
  assert.equal((await home.exec(BINARY, ["--version"])).stdout, `pi-run-code ${manifest.version}\n`);
});

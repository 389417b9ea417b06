// The extension gets its binary from the releases of the repository that it came from, which is a server on loopback.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, eventually, Home, PI, ROOT } from "./pi.mjs";

const MANIFEST = JSON.parse(fs.readFileSync(join(ROOT, "package.json")));
const BUILDS = "../.pi/agent/pi-run-code-build";
const WORKING = `exec ${BINARY} "$@"`;
const MAKEFILE = `build:
	@printf '    Building [==>  ] 7/9: swc\\r' >&2
	@mkdir -p $$CARGO_TARGET_DIR/release && printf '#!/bin/sh\\nexec ${BINARY} "$$@" # built\\n' >$$CARGO_TARGET_DIR/release/pi-run-code
	@chmod +x $$CARGO_TARGET_DIR/release/pi-run-code
`;
const archiveName = (version) => `pi-run-code-${version}-linux-${process.arch}.tar.gz`;

/** Serves the files of `owner/checkout`: a git repository with a copy of the extension, and its releases. */
class Site {
  /** The requests for a release's files. */
  asked = [];
  /** Takes over the answer to a request for an archive. */
  sendArchive = (response, bytes) => response.end(bytes);
  #server = createServer((request, response) => {
    const { pathname } = new URL(request.url, this.url);
    const isRelease = pathname.includes("/releases/");
    if (isRelease) this.asked.push(pathname.split("/download/")[1]);
    const file = join(this.home.path, isRelease ? pathname : pathname.replace("checkout", "checkout/.git"));
    if (!fs.existsSync(file)) return response.writeHead(404).end();
    const bytes = fs.readFileSync(file);
    response.setHeader("content-length", bytes.length);
    return file.endsWith(".tar.gz") ? this.sendArchive(response, bytes) : response.end(bytes);
  });

  static async open() {
    const site = new Site();
    const home = await Home.create();
    delete home.env.PI_RUN_CODE_BIN;
    await once(site.#server.listen(0, "127.0.0.1"), "listening");
    Object.assign(site, { home, checkout: join(home.path, "owner/checkout") });
    site.url = `http://127.0.0.1:${site.#server.address().port}/owner/checkout`;
    fs.cpSync(join(ROOT, "pi"), join(site.checkout, "pi"), { recursive: true });
    site.describe({ repository: { url: `git+${site.url}.git` } });
    home.extensions = [site.checkout];
    return site;
  }

  describe(fields) {
    this.home.write({ [join(this.checkout, "package.json")]: { ...MANIFEST, ...fields } });
  }

  addSource(makefile = MAKEFILE) {
    this.home.write({ [join(this.checkout, "Makefile")]: makefile });
  }

  git(...args) {
    return this.home.exec("git", ["-c", "user.name=T", "-c", "user.email=t@t.invalid", ...args], this.checkout);
  }

  /** Releases a shell script as the binary, with enough beside it for the progress to show. */
  async release(script, version = MANIFEST.version) {
    const directory = join(this.checkout, `releases/download/v${version}`);
    this.home.write({ [join(directory, "top/bin/pi-run-code")]: `#!/bin/sh\n${script}\n` }, 0o755);
    await this.home.exec("sh", ["-c", "head -c 4M /dev/urandom >top/filling"], directory);
    await this.home.exec("tar", ["-czf", archiveName(version), "top"], directory);
    this.archive = join(directory, archiveName(version));
    this.sums = join(directory, "SHA256SUMS");
    this.sign(version);
  }

  sign(version = MANIFEST.version) {
    const sum = createHash("sha256").update(fs.readFileSync(this.archive)).digest("hex");
    fs.writeFileSync(this.sums, `${"0".repeat(64)}  another.tar.gz\n${sum}  ${archiveName(version)}\n`);
  }

  /** Starts Pi, with this answer to its offer. */
  start(answer) {
    const pi = this.home.start();
    pi.answer = () => answer;
    return pi;
  }

  get installed() {
    return fs.readdirSync(join(this.home.project, BUILDS)).sort();
  }

  async [Symbol.asyncDispose]() {
    try {
      await this.home[Symbol.asyncDispose]();
    } finally {
      this.#server.close().closeAllConnections();
    }
  }
}

/** Gives the notice with which a download or a build has ended. */
async function outcome(pi, start = () => {}) {
  const ended = pi.next("it ended", ({ message }) => /run_code is ready|\/reload|failed:/.test(message ?? ""));
  return (await Promise.all([ended, start()]))[0].message;
}
const again = (pi) => outcome(pi, () => pi.command("/run-code build"));

test("pi install git: asks, downloads with progress, and has a working tool with no compiler", async () => {
  await using site = await Site.open();
  const { home } = site;
  site.describe({});
  site.addSource("build:\n\tfalse\n");
  await site.git("init", "--initial-branch=main");
  await site.git("add", ".");
  await site.git("commit", "-m", "First");
  await site.git("update-server-info");
  await site.release(WORKING);
  home.extensions = [];
  await home.exec("env", ["-u", "PI_OFFLINE", "npm_config_offline=true", PI, "install", `git:${site.url}`]);

  assert.match((await home.oneShot(["1"])).results[0].text, /binary is missing.*\/run-code build/);
  assert.deepEqual(site.asked, []);

  let finish;
  site.sendArchive = (response, bytes) => {
    response.write(bytes.subarray(0, 2 * 2 ** 20));
    finish = () => response.end(bytes.subarray(2 * 2 ** 20));
  };
  const pi = site.start(true);
  await pi.next("progress was shown", ({ statusText }) => statusText?.includes("2 of 4 MB downloaded"));
  const [{ title, message }] = pi.ui("confirm");
  assert.equal(title, "Download pi-run-code now?");
  assert.ok(message.includes(`${site.url}/releases/download/v${MANIFEST.version}/`), message);
  assert.match((await pi.run("1")).text, /on its way \(2 of 4 MB downloaded\)\. Use the other tools/);
  assert.match(await outcome(pi, finish), /run_code is ready/);
  assert.equal((await pi.run("6 * 7")).text, "42");

  const later = site.start(true);
  assert.equal((await later.run("6 * 7")).text, "42");
  assert.deepEqual([later.ui("confirm").length, site.asked.length], [0, 2]);
});

test("a No is remembered, and /run-code build still gets the binary", async () => {
  await using site = await Site.open();
  await site.release(WORKING);
  const first = site.start(false);
  assert.match((await first.run("1")).text, /binary is missing.*\/run-code build/);
  assert.equal(first.ui("confirm").length, 1);

  const pi = site.start(true);
  assert.match((await pi.run("1")).text, /binary is missing/);
  assert.deepEqual([pi.ui("confirm"), site.asked], [[], []]);
  assert.match(await again(pi), /run_code is ready/);
  assert.equal((await pi.run("6 * 7")).text, "42");
});

test("an update of the extension offers its own version, and the old release goes", async () => {
  await using site = await Site.open();
  await site.release(WORKING);
  await outcome(site.start(true));
  await site.home.quit();
  const [, old] = site.installed;

  site.describe({ version: "9.0.0", repository: { url: site.url } });
  await site.release(`[ "$1" != --version ] || exec echo pi-run-code 9.0.0\n${WORKING}`, "9.0.0");
  const pi = site.start(true);
  assert.match(await outcome(pi), /Run \/reload/);
  assert.match(pi.ui("confirm")[0].message, new RegExp(`needs version 9.0.0 .* is ${MANIFEST.version}`));
  assert.equal(site.asked.at(-1), `v9.0.0/${archiveName("9.0.0")}`);
  assert.equal(site.installed.length, 2);
  assert.ok(!site.installed.includes(old));
});

test("what fails a check is neither kept nor used", async () => {
  await using site = await Site.open();
  const { home } = site;
  const pi = site.start(true);
  assert.match(await outcome(pi), /HTTP 404, for \S+SHA256SUMS\nRun \/run-code build to try again/);

  await site.release(`touch ${home.project}/ran`);
  fs.appendFileSync(site.archive, "\0");
  assert.match(await again(pi), /does not match its checksum/);
  fs.writeFileSync(site.sums, "<html>Sign in</html>");
  assert.match(await again(pi), /SHA256SUMS does not list pi-run-code-/);
  assert.ok(!home.has("ran"));

  fs.writeFileSync(site.archive, Buffer.alloc(2 ** 20, "no archive"));
  site.sign();
  assert.match(await again(pi), /cannot unpack .*gzip/);
  await site.release("echo 'GLIBC_9.9 not found' >&2; exit 1");
  assert.match(await again(pi), /does not start here: GLIBC_9.9 not found/);
  await site.release("echo pi-run-code 0.0.1");
  assert.match(await again(pi), /says that it is "pi-run-code 0.0.1"/);

  await site.release(WORKING);
  site.sendArchive = (response, bytes) => response.write(bytes.subarray(0, 1000), () => response.destroy());
  assert.match(await again(pi), /download failed: .*, for \S+\.tar\.gz/);
  assert.deepEqual(site.installed, []);
  assert.match((await pi.run("1")).text, /binary is missing/);
});

test("a redirect is followed, unless it gives up HTTPS", async () => {
  await using site = await Site.open();
  await site.release(WORKING);
  const store = createServer((_, response) => response.end(fs.readFileSync(site.archive)));
  // This address is on loopback too, but the extension makes no exception for it.
  let host = "127.0.0.2";
  await once(store.listen(0, host).unref(), "listening");
  site.sendArchive = (response) =>
    response.writeHead(302, { location: `http://${host}:${store.address().port}/`, "content-length": 0 }).end();
  const pi = site.start(true);
  assert.match(await outcome(pi), /leads to an address without HTTPS/);

  store.close().closeAllConnections();
  host = "127.0.0.1";
  await once(store.listen(0, host).unref(), "listening");
  assert.match(await again(pi), /run_code is ready/);
  store.close().closeAllConnections();
});

test("a failed download falls back to a build and says why, and asking again after a good one builds too", async () => {
  await using site = await Site.open();
  const isBuilt = () => site.home.read(`${BUILDS}/pi-run-code`).includes("# built");
  site.addSource("build:\n\t@echo cargo is missing >&2; false\n");
  const pi = site.start(true);
  assert.match(await outcome(pi), /download failed: HTTP 404.*So did the build: cargo is missing/s);
  site.addSource();
  assert.match(await again(pi), /run_code is ready/);
  assert.ok(pi.ui("setStatus").some(({ statusText }) => /7\/9 steps\. The download failed: HTTP 404/.test(statusText)));
  assert.ok(isBuilt());

  fs.rmSync(join(site.home.project, BUILDS), { recursive: true });
  await site.release(WORKING);
  await again(pi);
  assert.ok(!isBuilt());
  await again(pi);
  assert.ok(isBuilt());
  assert.deepEqual(site.installed, ["build.log", "pi-run-code", "target"]);
  assert.equal((await pi.run("6 * 7")).text, "42");
});

test("quitting ends a download, and starts no build", async () => {
  await using site = await Site.open();
  site.addSource();
  await site.release(WORKING);
  site.sendArchive = (response, bytes) => response.write(bytes.subarray(0, 1000));
  const pi = site.start(true);
  await pi.next("progress was shown", ({ statusText }) => statusText?.includes("MB downloaded"));
  await site.home.quit();
  assert.deepEqual(
    site.installed.filter((name) => name !== "build.log"),
    [],
  );
});

test("the offer names the releases of a clone's origin, and is of a build where there can be none", async () => {
  await using site = await Site.open();
  const { home } = site;
  site.addSource();
  await site.git("init");
  // Every offer is declined, and PI_OFFLINE stays set for Pi itself.
  home.write({
    "../online.mjs": "export default (pi) => pi.on('session_start', () => void delete process.env.PI_OFFLINE);",
  });
  home.env.HTTPS_PROXY = new URL(site.url).origin;
  home.env.NO_PROXY = "127.0.0.1";
  const offered = async (origin) => {
    await site.git("config", "remote.origin.url", origin);
    fs.rmSync(join(home.path, ".pi/agent/pi-run-code-choices.json"), { force: true });
    const pi = site.start(false);
    const { message } = await eventually("an offer was made", () => pi.ui("confirm")[0]);
    await home.quit();
    return /downloaded from (\S+)\/releases\/download\//.exec(message)?.[1];
  };
  assert.equal(await offered("https://forge.invalid/owner/name"), undefined);

  home.extensions.unshift(join(home.path, "online.mjs"));
  for (const [origin, expected] of [
    ["https://me:secret@forge.invalid/owner/name.git/", "https://forge.invalid/owner/name"],
    ["git@forge.invalid:owner/name.git", "https://forge.invalid/owner/name"],
    ["ssh://git@forge.invalid:2222/owner/name", "https://forge.invalid/owner/name"],
    ["http://forge.invalid/owner/name", undefined],
    ["/srv/git/name", undefined],
  ]) {
    assert.equal(await offered(origin), expected, origin);
  }
});

test("on another system the user is told once, in one sentence, and is offered nothing", async () => {
  await using site = await Site.open();
  const { home } = site;
  site.addSource();
  home.write({
    "../mac.mjs": "export default () => void Object.defineProperty(process, 'platform', { value: 'darwin' });",
  });
  home.extensions.unshift(join(home.path, "mac.mjs"));
  const pi = site.start(true);
  assert.equal((await pi.run("1")).text, "Failed: pi-run-code runs only on Linux, so use the other tools.");
  assert.deepEqual(
    pi.ui("notify").map(({ message }) => message),
    ["pi-run-code runs only on Linux, so run_code will not work here."],
  );
  assert.deepEqual([pi.ui("confirm"), site.asked], [[], []]);
});

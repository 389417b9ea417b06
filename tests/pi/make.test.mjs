// How `make build` chooses its V8, with stand-ins for cargo, curl and the link to libnode.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Home, ROOT } from "./pi.mjs";

const WORKS = "mkdir -p target/release; ln -sf $PI_RUN_CODE_BIN target/release/pi-run-code";
const CRASHES =
  "mkdir -p target/release; printf '#!/bin/sh\\necho Illegal instruction >&2; exit 132' >crash; chmod +x crash; mv crash target/release/pi-run-code";
const fails = (error) => `echo 'error: ${error}' >&2; exit 101`;
const LINK_FAILS = fails("linking with `cc` failed: exit status: 1");

/** `stock` and `libnode` are what cargo does with each V8. */
async function checkout({ stock, libnode = WORKS, isOnline = true }) {
  const home = await Home.create({ "shims/package-lock.json": "", "shims/node_modules/.package-lock.json": "" });
  for (const name of ["Makefile", "Cargo.lock", "tools/v8"]) {
    fs.cpSync(join(ROOT, name), join(home.project, name), { recursive: true });
  }
  const script = (text) => `#!/bin/sh\n${text}\n`;
  const linked = `$PWD/v8-${/name = "v8"\nversion = "(.*)"/.exec(home.read("Cargo.lock"))[1]}-1`;
  home.write(
    {
      "../bin/cargo": script(`[ "$1" = build ] || exit 0
        if [ -f .cargo/local-v8.toml ]; then echo libnode >>steps; ${libnode}; else echo stock >>steps; ${stock}; fi`),
      "../bin/rustc": script("echo host: some-linux"),
      "../bin/curl": script(isOnline ? "true" : "false"),
      "../bin/micromamba": script("false"),
      "tools/v8/link-libnode": script(`echo link >>steps; mkdir -p .cargo; touch ${linked}
        echo 'RUSTY_V8_ARCHIVE = "'${linked}'"' >.cargo/local-v8.toml`),
    },
    0o755,
  );
  home.env.PATH = `${home.path}/bin:${home.env.PATH}`;
  return home;
}

async function make(home, ...variables) {
  home.write({ steps: "" });
  const { code, stderr } = await home.exec("make", ["build", ...variables]).catch((error) => error);
  return { summary: `${home.read("steps").replaceAll("\n", " ")}${code ? "failed" : "ok"}`, stderr };
}

test("a stock V8 that works is kept, whatever the user's config says", async () => {
  await using home = await checkout({ stock: WORKS });
  home.write({ "../.pi/agent/pi-run-code.json": "{ damaged" });
  assert.equal((await make(home)).summary, "stock ok");
});

for (const [what, stock] of Object.entries({
  "does not link": LINK_FAILS,
  "cannot be fetched": fails("failed to run custom build command for `v8 v146.9.0`"),
  "cannot make the snapshot": fails("failed to run custom build command for `pi-run-code v0.1.0 (/cli)`"),
  "gives a binary that crashes": CRASHES,
})) {
  test(`a stock V8 that ${what} gives way to libnode, for good`, async () => {
    await using home = await checkout({ stock });
    const { summary, stderr } = await make(home);
    assert.equal(summary, "stock link libnode ok", stderr);
    assert.match(stderr, /(error:|Illegal instruction).*gives no working binary here; linking the V8 of/s);
    assert.equal((await make(home)).summary, "libnode ok");
  });
}

test("an error in the code, a named archive and NO_LIBNODE lead to no other V8", async () => {
  await using typo = await checkout({ stock: fails("could not compile `run-code-policy`") });
  assert.equal((await make(typo)).summary, "stock failed");
  await using unlinked = await checkout({ stock: LINK_FAILS });
  assert.equal((await make(unlinked, "RUSTY_V8_ARCHIVE=mine.a")).summary, "stock failed");
  assert.equal((await make(unlinked, "NO_LIBNODE=1")).summary, "stock failed");
  await using offline = await checkout({ stock: WORKS, isOnline: false });
  assert.match((await make(offline, "NO_LIBNODE=1")).stderr, /cannot be downloaded, and NO_LIBNODE forbids/);
  assert.equal((await make(offline)).summary, "link libnode ok");
  assert.match((await make(offline, "NO_LIBNODE=1")).stderr, /this checkout links libnode/);
});

test("a binary that runs with neither V8 fails the build, and is quoted", async () => {
  await using home = await checkout({ stock: LINK_FAILS, libnode: CRASHES });
  const { summary, stderr } = await make(home);
  assert.equal(summary, "stock link libnode failed");
  assert.match(stderr, /was built, but cannot run a snippet:\nIllegal instruction/);
});

test("link settings that are older than their script are written again", async () => {
  await using home = await checkout({ stock: LINK_FAILS });
  await make(home);
  fs.utimesSync(join(home.project, ".cargo/local-v8.toml"), 0, 0);
  assert.equal((await make(home)).summary, "link libnode ok");
});

// A run finds the programs that the user has installed, and can add to them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createWorld, inventory, KERNELS, worksQuietly } from "./home.mjs";

for (const [where, kernel] of Object.entries(KERNELS)) {
  test(`Playwright, ${where}: it starts the browser that the user has installed`, async () => {
    await using world = await createWorld(kernel);
    const chromium = `require("${import.meta.dirname}/node_modules/playwright-core").chromium`;
    const browser = await world.outside(`node -p '${chromium}.executablePath()'`);
    world.write(browser, `#!/bin/sh\nexec ${await world.outside("command -v chromium")} "$@"\n`, 0o755);
    world.write(
      "open.cjs",
      `${chromium}.launch({ channel: "chromium", args: ["--host-resolver-rules=MAP * ~NOTFOUND"] }).then(async (browser) => {
        console.log(await (await browser.newPage()).evaluate("6 * 7"));
        await browser.close();
      })`,
    );
    await world.cli("run", "-e", "1");
    const before = await inventory(world);
    assert.equal(await world.session().works("node open.cjs"), "42");
    assert.equal(await inventory(world), before);
  });

  test(`pyenv, ${where}: it can rehash`, async () => {
    await using world = await createWorld(kernel);
    await world.outside(`mkdir -p ~/.pyenv/versions/1.0/bin; cp -a $PYENV_ROOT/{bin,libexec,pyenv.d} ~/.pyenv`);
    Object.assign(world.env, { PYENV_ROOT: `${world.home}/.pyenv`, PYENV_VERSION: "1.0" });
    world.env.PATH = `${world.env.PYENV_ROOT}/shims:${world.env.PYENV_ROOT}/bin:${world.env.PATH}`;
    const install = (name) => world.write(`../.pyenv/versions/1.0/bin/${name}`, `#!/bin/sh\necho ${name}`, 0o755);
    install("alpha");
    await world.outside("pyenv rehash");
    install("bravo");
    await world.cli("run", "-e", "1");
    const [before, session] = [await inventory(world), world.session()];
    assert.equal(await worksQuietly(session, "pyenv rehash; alpha; bravo"), "alpha\nbravo");
    assert.equal(await worksQuietly(session, "bravo"), "bravo");
    assert.equal(await inventory(world), before);
  });
}

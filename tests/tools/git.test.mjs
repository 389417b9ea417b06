// Everyday git works in a run, and the installers of hooks are asked for.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { createWorld, KERNELS, worksQuietly } from "./home.mjs";

const INSTALLERS = {
  husky: [
    "echo '{}' >package.json",
    `node ${import.meta.dirname}/node_modules/husky/bin.js init`,
    ".husky/_/pre-commit",
  ],
  "pre-commit": ["echo 'repos: []' >.pre-commit-config.yaml", "pre-commit install", ".git/hooks/pre-commit"],
};

for (const [where, kernel] of Object.entries(KERNELS)) {
  test(`git, ${where}: remotes, branches, work trees and submodules need no question`, async () => {
    await using world = await createWorld(kernel);
    await world.outside(`git config --global protocol.file.allow always; echo /work >.git/info/exclude
      git clone -q --bare . work/library.git; git submodule add -q $PWD/work/library.git library; git commit -qm library
      git submodule deinit -q -f library; rm -rf .git/modules; git clone -q --bare . work/remote.git; git -C work/remote.git branch theirs`);
    const session = world.session([], "once");
    const script = `git config user.name Ada; git remote add origin $PWD/work/remote.git; git fetch -q origin
      git switch -qc mine; git push -qu origin mine; git branch -m renamed; git switch -q theirs
      git worktree add -q work/tree main; git worktree remove work/tree; git submodule -q update --init`;
    await worksQuietly(session, script);
    assert.deepEqual(session.questions, []);
    const facts = `git config user.name; git rev-parse --abbrev-ref renamed@{u} theirs@{u}; git worktree list | wc -l
      git -C library log --format=%s; git status --short`;
    assert.equal(await world.outside(facts), "Ada\norigin/mine\norigin/theirs\n1\nfirst");
  });

  for (const [name, [start, install, hook]] of Object.entries(INSTALLERS)) {
    test(`git, ${where}: the hooks of ${name} land only after a yes`, async () => {
      await using world = await createWorld(kernel);
      await world.outside(start);
      const refused = await world.session().run(`await $\`${install}\`.nothrow()`);
      assert.match(refused.text, /run code/);
      assert.ok(!existsSync(`${world.project}/${hook}`));
      assert.equal(await world.outside("git rev-parse --git-path hooks"), ".git/hooks");

      const session = world.session([], "once");
      await session.works(install);
      assert.notDeepEqual(session.questions, []);
      assert.equal(await world.outside("find $(git rev-parse --git-path hooks) -name pre-commit -perm -100"), hook);
    });
  }
}

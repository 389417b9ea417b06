// Runs `pi-run-code box` on the tests' Docker engine.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { BINARY, Home, ROOT } from "./pi.mjs";

const ENGINE = process.env.PI_RUN_CODE_TEST_DOCKER;
assert.ok(ENGINE, "NOT TESTED: the box. Run this under tools/with-docker.");

/** An image whose `pi` is a shell that runs its last argument, for all that needs no real Pi. */
export const shellImage = (base = "debian:test") => `FROM ${base}\nCOPY pi /bin/pi\n`;
const SHELL_AS_PI = '#!/bin/sh\nfor script do :; done\neval "$script"\n';

export function docker(...args) {
  return execFileSync("docker", ["--host", ENGINE, ...args], { encoding: "utf8" }).trim();
}

export class Box {
  #children = [];
  #relay;
  /** Put before the binary, to run it as another user or in a terminal. */
  wrapper = [];

  static async create(dockerfile = shellImage(), files = {}) {
    const box = new Box();
    const home = await Home.create({
      "../.pi/agent/pi-run-code.json": { backend: { kind: "docker", network: "host" } },
      "../.gitconfig": "[user]\nname = Box Tester\nemail = box@example.com\n",
    });
    Object.assign(box, { home, data: join(home.path, ".pi/agent/pi-run-code-box") });
    Object.assign(home.env, { DOCKER_HOST: ENGINE, HOST_ONLY: "stays outside" });
    await home.exec("git", ["init", "--quiet"]);
    await home.exec(BINARY, ["box", "init"]);
    box.write({ pi: SHELL_AS_PI }, 0o755);
    box.write({ Dockerfile: dockerfile, ...files });
    return box;
  }

  /** Relative to the data directory. */
  write(files, mode) {
    this.home.write(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [join(this.data, name), text])),
      mode,
    );
  }

  read(name) {
    return fs.readFileSync(join(this.data, name), "utf8");
  }

  /** The project's part of the data directory. */
  get own() {
    return join("projects", this.home.project.slice(1).replaceAll("/", "--"));
  }

  start(args, cwd = this.home.project) {
    const [program, ...rest] = [...this.wrapper, BINARY, "box", ...args];
    const child = spawn(program, rest, { cwd, env: this.home.env });
    const run = { child, stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (run[name] += text));
    child.stdin.on("error", () => {});
    run.ended = once(child, "close").then(([status]) => Object.assign(run, { status }));
    this.#children.push(run);
    return run;
  }

  run(args, { input = "", cwd } = {}) {
    const run = this.start(args, cwd);
    run.child.stdin.end(input);
    return run.ended;
  }

  /** With the shell image: gives the output of a script, which must succeed. */
  async sh(script, { flags = [], cwd } = {}) {
    const { status, stdout, stderr } = await this.run([...flags, "--", script], { cwd });
    assert.equal(status, 0, stderr);
    return stdout;
  }

  /** For root. The engine's socket is closed to `nobody`, who gets one of their own that leads to it. */
  async becomeNobody() {
    const path = join(this.home.path, "engine.sock");
    this.#relay = createServer({ allowHalfOpen: true }, (client) => {
      pipeline(client, connect({ path: new URL(ENGINE).pathname, allowHalfOpen: true }), client, () => {});
    });
    await once(this.#relay.listen(path), "listening");
    fs.chmodSync(this.home.path, 0o755);
    await this.home.exec("chown", ["-R", "nobody:", this.home.path]);
    this.home.env.DOCKER_HOST = `unix://${path}`;
    // It opens up the home that it is given, and the binary's libraries are in the real one.
    this.wrapper = ["env", `HOME=${process.env.HOME}`, join(ROOT, "tools/as-nobody"), "env", `HOME=${this.home.path}`];
  }

  /** Those that have a mount from this test's home, running or not. */
  get containers() {
    const listed = [
      "ps",
      "--all",
      "--no-trunc",
      "--filter",
      "label=pi-run-code.role=box",
      "--format",
      "{{.ID}} {{.Mounts}}",
    ];
    const ours = docker(...listed)
      .split("\n")
      .filter((line) => line.includes(this.home.path));
    return ours.map((line) => line.split(" ")[0]);
  }

  async [Symbol.asyncDispose]() {
    for (const { child } of this.#children) child.kill();
    await Promise.all(this.#children.map(({ ended }) => ended));
    this.#relay?.close();
    const left = this.containers;
    if (left.length > 0) docker("rm", "--force", ...left);
    await this.home[Symbol.asyncDispose]();
    assert.deepEqual(left, [], "containers were left behind");
  }
}

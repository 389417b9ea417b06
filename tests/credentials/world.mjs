// A throwaway home with a project, and the real binary in it.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { removeHome } from "../kit/home.mjs";

export const BINARY = resolve(process.env.PI_RUN_CODE_BIN);
export const SECRET = "ghp_FakeSecret0123456789FakeSecret012345";

/** Wraps a script so that the snippet's value is all that it printed, with its status. */
export const shell = (script) =>
  `const { stdall, exitCode } = await $({ nothrow: true, quiet: true })\`bash -euc \${${JSON.stringify(script)}}\`;
   return exitCode ? stdall + "[exit " + exitCode + "]" : stdall.trim()`;

export class World {
  root = mkdtempSync("/var/tmp/pi-run-code-test-");
  home = join(this.root, "home");
  project = join(this.home, "project");
  authority = join(this.root, "authority.pem");
  env = {
    PATH: `${this.root}/bin:${process.env.PATH}`,
    HOME: this.home,
    SSL_CERT_FILE: this.authority,
    // Each tool's default address is one on which nothing listens.
    GH_HOST: "localhost:9",
    GH_NO_UPDATE_NOTIFIER: "1",
    npm_config_registry: "https://localhost:9/",
    npm_config_update_notifier: "false",
    npm_config_fetch_retries: "0",
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
    PIP_RETRIES: "0",
    GIT_CONFIG_NOSYSTEM: "1",
  };
  #cleanups = [];

  static async create() {
    const world = new World();
    world.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n");
    mkdirSync(world.project);
    const request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    const names =
      "subjectAltName=DNS:localhost,DNS:api.localhost,DNS:api.example.test,DNS:other.example.test,IP:127.0.0.1";
    await world.outside(`git init -q; git commit -q --allow-empty -m first; cd ${world.root}
      ${request} -subj /CN=authority -addext keyUsage=keyCertSign -keyout authority.key -out authority.pem
      ${request} -subj /CN=site -addext ${names} -addext basicConstraints=CA:FALSE -CA authority.pem -CAkey authority.key -keyout site.key -out site.pem
      ${request} -subj /CN=site -addext ${names} -keyout forged.key -out forged.pem`);
    return world;
  }

  write(name, content, mode) {
    const path = resolve(this.project, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode });
    return path;
  }

  configure(config) {
    this.write("../.pi/agent/pi-run-code.json", config);
  }

  /** Installs a shell script on the user's `PATH`. */
  program(name, script) {
    return this.write(join(this.root, "bin", name), `#!/bin/sh\n${script}\n`, 0o755);
  }

  /** Runs a script as the user would, with no jail. */
  async outside(script) {
    return (await promisify(execFile)("bash", ["-euc", script], { cwd: this.project, env: this.env })).stdout.trim();
  }

  /** Has the binary believe that the kernel lacks something. See `tests/kit/kernel.c`. */
  async onKernel({ namespaces = true, listener = true, landlock = -1 }) {
    const options = `-DNAMESPACES=${+namespaces} -DLISTENER=${+listener} -DLANDLOCK=${landlock}`;
    await this.outside(
      `cc -shared -fPIC -w ${options} ${import.meta.dirname}/../kit/kernel.c -o ${this.root}/kernel.so`,
    );
    this.env.LD_PRELOAD = `${this.root}/kernel.so`;
  }

  cli(...args) {
    return new Promise((done) => {
      const finish = (error, stdout, stderr) => done({ status: error?.code ?? 0, stdout, stderr });
      execFile(BINARY, args, { cwd: this.project, env: this.env }, finish).stdin.end();
    });
  }

  /** Starts `serve`. The user gives `answer` to each question; with `undefined`, there is nobody to ask. */
  session(flags = [], answer = undefined) {
    const session = new Session(this, flags, answer);
    this.defer(() => session.close());
    return session;
  }

  defer(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  async [Symbol.asyncDispose]() {
    for (const cleanup of this.#cleanups) await cleanup();
    removeHome(this.root);
  }
}

class Session {
  questions = [];
  /** All that the binary has printed, with its log. */
  printed = "";
  functions = {};
  #waiting = new Map();

  constructor(world, flags, answer) {
    this.answer = answer;
    this.child = spawn(BINARY, ["serve", ...flags], {
      cwd: world.project,
      env: { ...world.env, PI_RUN_CODE_LOG: "debug" },
    });
    this.closed = once(this.child, "close");
    this.child.stderr.on("data", (chunk) => {
      this.printed += chunk;
    });
    createInterface(this.child.stdout).on("line", async (line) => {
      this.printed += line;
      const { id, method, params, result, error } = JSON.parse(line);
      if (method === "ask") this.#send({ id, result: { scope: this.questions.push(params) && this.answer } });
      else if (method === "call") this.#send({ id, result: await this.functions[params.name]() });
      else if (!method) this.#waiting.get(id)(result ?? error);
    });
  }

  #send(message) {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  async request(method, params = {}) {
    const id = this.#waiting.size;
    const answer = await new Promise((done) => this.#waiting.set(id, done) && this.#send({ id, method, params }));
    assert.ok(!this.printed.includes(SECRET), this.printed);
    return answer;
  }

  run(code, more) {
    const functions = Object.keys(this.functions);
    return this.request("run", { code, functions, ask: this.answer !== undefined, timeoutMs: 100_000, ...more });
  }

  async value(code) {
    const result = await this.run(code);
    assert.ok(result.ok, result.text);
    return result.value;
  }

  /** Runs a script that has to work, and gives what it printed. */
  async works(script) {
    const result = await this.run(shell(script));
    assert.ok(result.ok && !result.value.includes("[exit"), result.text);
    return result.value;
  }

  /** Runs a script that has to fail, and gives the notes. */
  async fails(script) {
    const result = await this.run(shell(script));
    assert.match(result.value ?? "", /\[exit/, result.text);
    return result.notes.join("\n");
  }

  close() {
    this.child.stdin.end();
    return this.closed;
  }
}

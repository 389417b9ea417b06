// Drives a real Pi in a throwaway home.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { removeHome } from "../kit/home.mjs";
import { Model } from "./model.mjs";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BINARY = resolve(process.env.PI_RUN_CODE_BIN || join(ROOT, "target/release/pi-run-code"));
export const PI = join(import.meta.dirname, "node_modules/.bin/pi");

/** These are relative to a home's project. */
export const CHOICES = "../.pi/agent/pi-run-code-choices.json";
export const SETTINGS = "../.pi/agent/settings.json";

export async function eventually(what, look) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(10)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`it never happened that ${what}`);
}

export function isAlive(pid) {
  try {
    return !/^State:\s+Z/m.test(fs.readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}

export class Home {
  // Not under /tmp, which the jail replaces.
  path = fs.mkdtempSync("/var/tmp/pi-run-code-test-");
  project = join(this.path, "project");
  model = new Model();
  /** None of the developer's settings, and no installed pi-run-code. */
  env = {
    PATH: process.env.PATH.split(delimiter)
      .filter((directory) => !fs.existsSync(join(directory, "pi-run-code")))
      .concat("/usr/bin")
      .join(delimiter),
    HOME: this.path,
    PI_RUN_CODE_BIN: BINARY,
    PI_OFFLINE: "1",
    NODE_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache"),
  };
  extensions = [ROOT];
  #started = [];
  #calls = 0;

  /** `files` are relative to the project. */
  static async create(files = {}) {
    const home = new Home();
    fs.mkdirSync(join(home.project, ".pi"), { recursive: true });
    home.write({ "../.pi/agent/models.json": await home.model.listen(), ...files });
    return home;
  }

  write(files, mode = 0o644) {
    for (const [name, content] of Object.entries(files)) {
      const path = resolve(this.project, name);
      fs.mkdirSync(dirname(path), { recursive: true });
      const isRaw = typeof content === "string" || Buffer.isBuffer(content);
      fs.writeFileSync(path, isRaw ? content : JSON.stringify(content), { mode });
    }
  }

  has(name) {
    return fs.existsSync(resolve(this.project, name));
  }

  read(name) {
    return fs.readFileSync(resolve(this.project, name), "utf8");
  }

  exec(program, args, cwd = this.project) {
    return promisify(execFile)(program, args, { cwd, env: this.env });
  }

  get piArguments() {
    return ["--model", "scripted/model", ...this.extensions.flatMap((path) => ["-e", path])];
  }

  /** Scripts one turn of parallel calls. Each is a snippet, the tool's arguments, or `[tool, arguments]`. */
  script(calls, name = "run_code") {
    const turn = calls
      .map((call) => (Array.isArray(call) ? call : [name, typeof call === "string" ? { code: call } : call]))
      .map(([name, args]) => ({ id: `call_${++this.#calls}`, name, args }));
    this.model.turns.push(turn);
    return turn.map(({ id }) => id);
  }

  /** In RPC mode, where there are dialogs. */
  start(...flags) {
    return this.#start(["--mode", "rpc", ...flags]);
  }

  /** With no UI: runs the snippets one after another, and waits for Pi to exit. */
  async oneShot(snippets, ...flags) {
    const ids = snippets.flatMap((snippet) => this.script([snippet]));
    const pi = this.#start(["--mode", "json", ...flags, "--", "go"]);
    await pi.quit();
    return { results: ids.map((id) => pi.resultOf(id)), stderr: pi.stderr };
  }

  #start(flags) {
    const pi = new Pi(this, spawn(PI, [...this.piArguments, ...flags], { cwd: this.project, env: this.env }));
    this.#started.push(pi);
    return pi;
  }

  async quit() {
    for (const pi of this.#started.splice(0)) await pi.quit();
  }

  async [Symbol.asyncDispose]() {
    try {
      await this.quit();
    } finally {
      this.model.close();
      removeHome(this.path);
    }
  }
}

class Pi {
  events = [];
  stderr = "";
  /** Given a confirm dialog, says whether to accept it. */
  answer = () => false;
  /** Given a select dialog, gives the option to take. Giving none cancels it. */
  choose = () => undefined;
  #home;
  #closed;

  constructor(home, child) {
    this.#home = home;
    this.child = child;
    this.#closed = once(child, "close");
    let unfinished = "";
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (unfinished + chunk).split("\n");
      unfinished = lines.pop();
      for (const event of lines.map((line) => JSON.parse(line))) {
        this.events.push(event);
        if (event.method === "select") this.#select(event);
        if (event.method !== "confirm") continue;
        this.#write({ type: "extension_ui_response", id: event.id, confirmed: this.answer(event) });
      }
    });
    child.stderr.setEncoding("utf8").on("data", (chunk) => {
      this.stderr += chunk;
    });
  }

  async #select(event) {
    const value = await this.choose(event);
    this.#write({ type: "extension_ui_response", id: event.id, ...(value ? { value } : { cancelled: true }) });
  }

  #write(record) {
    this.child.stdin.write(`${JSON.stringify(record)}\n`);
  }

  /** The first event from now on that fits. */
  next(what, fits) {
    const from = this.events.length;
    return eventually(what, () => {
      assert.equal(this.child.exitCode, null, this.stderr);
      return this.events.slice(from).find(fits);
    });
  }

  async send(command) {
    this.#write(command);
    const response = await this.next("Pi responded", (event) => event.command === command.type);
    assert.ok(response.success, response.error);
    return response.data;
  }

  /** Gives what the command showed. */
  async command(message) {
    await this.send({ type: "prompt", message });
    return this.ui("notify").at(-1)?.message;
  }

  /** Gives what the command showed, which must be a success. */
  async succeeds(message) {
    const shown = await this.command(message);
    assert.equal(this.ui("notify").at(-1).notifyType, "info", shown);
    return shown;
  }

  async fails(message) {
    const shown = await this.command(message);
    assert.equal(this.ui("notify").at(-1).notifyType, "error", shown);
    return shown;
  }

  /** Gives the text of a call that must succeed. */
  async tool(name, args) {
    const { text, isError } = await this.run(args, name);
    assert.ok(!isError, text);
    return text;
  }

  async toolFails(name, args) {
    const { text, isError } = await this.run(args, name);
    assert.ok(isError, text);
    return text;
  }

  /** Gives the status line's part on a topic. */
  status(topic) {
    return this.ui("setStatus").findLast(({ statusKey }) => statusKey === `pi-run-code-${topic}`)?.statusText;
  }

  get statusLine() {
    return this.status("environment");
  }

  async runTogether(calls, name) {
    const ids = this.#home.script(calls, name);
    const settled = this.next("the agent settled", (event) => event.type === "agent_settled");
    await Promise.all([settled, this.send({ type: "prompt", message: "go" })]);
    return ids.map((id) => this.resultOf(id));
  }

  async run(call, name) {
    return (await this.runTogether([call], name))[0];
  }

  /** Gives one prompt a turn for each call, and gives their results. */
  async runInTurn(calls) {
    const ids = calls.slice(0, -1).flatMap((call) => this.#home.script([call]));
    const last = await this.run(calls.at(-1));
    return [...ids.map((id) => this.resultOf(id)), last];
  }

  /** Resolves when a running call has shown this output. */
  shows(text) {
    return this.next(`${text} was streamed`, (event) => event.partialResult?.content[0]?.text.includes(text));
  }

  resultOf(id) {
    const ended = this.events.find((event) => event.type === "tool_execution_end" && event.toolCallId === id);
    assert.ok(ended, `no result. ${this.stderr}`);
    const { result, isError, durationMs } = ended;
    return {
      text: result.content[0].text,
      images: result.content.slice(1),
      details: result.details,
      isError,
      durationMs,
    };
  }

  ui(method) {
    return this.events.filter((event) => event.type === "extension_ui_request" && event.method === method);
  }

  /** The ids of the `serve` processes that Pi has started. */
  get servers() {
    const { pid } = this.child;
    const children = fs.readdirSync("/proc").filter((entry) => {
      try {
        const read = (name) => fs.readFileSync(`/proc/${entry}/${name}`, "utf8");
        return read("status").includes(`\nPPid:\t${pid}\n`) && read("cmdline").split("\0")[1] === "serve";
      } catch {
        return false;
      }
    });
    return children.map(Number);
  }

  async quit() {
    this.child.stdin.end();
    const wasKilled = this.child.killed;
    const timer = setTimeout(() => this.child.kill("SIGKILL"), 60_000);
    const [status] = await this.#closed;
    clearTimeout(timer);
    if (!wasKilled) assert.equal(status, 0, this.stderr);
    assert.deepEqual(
      this.events.filter((event) => event.type === "extension_error"),
      [],
    );
  }
}

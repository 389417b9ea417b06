// One Sprite's disk and namespaces.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { connect } from "node:net";
import { dirname } from "node:path";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Refusal, readJson } from "../http.mjs";

const SOURCE = dirname(dirname(fileURLToPath(import.meta.url)));
const NODE_PREFIX = dirname(dirname(process.execPath));
const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
// Sprites run a recent Ubuntu, whose tools are uutils.
const PATH = `/home/sprite/.local/bin:/.sprite/bin:${SOURCE}/uutils:${SYSTEM_PATH}`;
const DISK = ["home/sprite/.local/bin", "workspace", "tmp", "var/tmp", ".sprite/logs/services", ".sprite/state"];
const ETC = {
  passwd: "root:x:0:0::/root:/bin/sh\nsprite:x:1001:1001::/home/sprite:/bin/bash\n",
  group: "root:x:0:\nsprite:x:1001:\n",
  hosts: "127.0.0.1 localhost\n::1 localhost\n",
  profile: `export PATH=${PATH}\n`,
};

const copy = (from, to) => promisify(execFile)("cp", ["-a", from, to]);
const remove = (path) => rmSync(path, { recursive: true, force: true });
let count = 0;

export class Machine {
  #name;
  #host;
  #directory = `/run/${++count}`;
  #unshare;
  #ended;
  #destroyed = false;
  /** Starting, stopping and copying the disk happen one at a time. */
  #queue = Promise.resolve();
  apiSocket = `${this.#directory}/dot-sprite/api.sock`;
  #agentSocket = `${this.#directory}/dot-sprite/agent.sock`;

  /** `host` is what it sees of this machine: `{ shared: [path], programs: { name: path } }`. */
  constructor(name, host) {
    this.#name = name;
    this.#host = host;
    const own = ["root", "etc", "checkpoints", "dot-sprite/logs", "dot-sprite/state"];
    for (const path of [...own, ...DISK.map((path) => `disk/${path}`)]) {
      mkdirSync(`${this.#directory}/${path}`, { recursive: true });
    }
    for (const [file, text] of Object.entries(ETC)) writeFileSync(`${this.#directory}/etc/${file}`, text);
  }

  get running() {
    return this.#unshare !== undefined;
  }

  #inTurn(work) {
    const done = this.#queue.then(() => {
      if (this.#destroyed) throw new Refusal(404, { error: "sprite not found" });
      return work();
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  async #boot() {
    if (this.running) return;
    const bin = `${this.#directory}/dot-sprite/bin`;
    remove(bin);
    remove(this.#agentSocket);
    mkdirSync(bin);
    const programs = {
      node: process.execPath,
      "sprite-env": `${SOURCE}/inside/sprite-env.mjs`,
      ...this.#host.programs,
    };
    for (const [name, path] of Object.entries(programs)) symlinkSync(path, `${bin}/${name}`);
    const node = /^\/(usr(\/|$)|$)/.test(NODE_PREFIX) ? [] : [NODE_PREFIX];
    const namespaces = ["--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child"];
    const boot = [`${SOURCE}/server/boot`, this.#directory, this.#name, SOURCE, ...node, ...this.#host.shared];
    const unshare = spawn("unshare", [...namespaces, ...boot], {
      env: { PATH, AGENT: `${SOURCE}/inside/agent.mjs`, SPRITE_PATH: PATH },
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.#unshare = unshare;
    this.#ended = once(unshare, "exit").then(() => {
      this.#unshare = undefined;
    });
    await Promise.race([once(unshare.stdout, "data"), this.#ended]);
    if (!this.running) throw new Refusal(502, "the stand-in could not start the Sprite; see its standard error");
  }

  async #halt() {
    if (!this.running) return;
    // Once its first process is gone the kernel has ended all the others, and `unshare` returns.
    const { pid } = this.#unshare;
    const first = Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10);
    if (first) process.kill(first, "SIGTERM");
    await this.#ended;
  }

  wake() {
    return this.#inTurn(() => this.#boot());
  }

  halt() {
    return this.#inTurn(() => this.#halt());
  }

  save(id) {
    const target = `${this.#directory}/checkpoints/${id}`;
    // A file that a running program removes meanwhile is no failure.
    const tolerate = (error) => /^(.*No such file or directory\n)+$/.test(error.stderr) || Promise.reject(error);
    return this.#inTurn(() => copy(`${this.#directory}/disk`, target).catch(tolerate));
  }

  restore(id) {
    return this.#inTurn(async () => {
      await this.#halt();
      remove(`${this.#directory}/disk`);
      await copy(`${this.#directory}/checkpoints/${id}`, `${this.#directory}/disk`);
      await this.#boot();
    });
  }

  destroy() {
    return this.#inTurn(async () => {
      this.#destroyed = true;
      await this.#halt();
      remove(this.#directory);
    });
  }

  async sh(script) {
    await this.wake();
    const options = { socketPath: this.#agentSocket, method: "POST", path: "/sh", headers: { "x-faults": "{}" } };
    const [answer] = await once(httpRequest({ ...options, agent: false }).end(script), "response");
    return readJson(answer);
  }

  /** Hands a request to the agent inside. `head` is given for an upgrade. */
  async relay({ request, response, head, faults }, path) {
    await this.wake();
    const { authorization: _, ...headers } = { host: "sprite", ...request.headers, "x-faults": JSON.stringify(faults) };
    if (head) {
      const agent = connect(this.#agentSocket);
      const fields = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
      agent.write(Buffer.concat([Buffer.from(`GET ${path} HTTP/1.1\r\n${fields.join("")}\r\n`), head]));
      agent.on("error", () => {}).on("close", () => request.socket.destroySoon());
      request.socket.on("close", () => agent.destroySoon());
      request.socket.pipe(agent).pipe(request.socket);
      return;
    }
    // If the agent closed after a quick answer, the write that ends the request could fail, and lose that answer.
    headers.connection = "keep-alive";
    const inner = httpRequest({ socketPath: this.#agentSocket, method: request.method, path, headers, agent: false });
    inner.on("error", () => response.destroy());
    inner.on("response", (answer) => {
      response.writeHead(answer.statusCode, { "content-type": answer.headers["content-type"] ?? "text/plain" });
      response.flushHeaders();
      pipeline(answer, response, () => inner.socket?.destroy());
    });
    request.pipe(inner);
  }
}

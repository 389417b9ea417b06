// Commands over WebSocket, with or without a terminal.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { milliseconds, Refusal, readBody, reply, stream } from "../http.mjs";
import { ENVIRONMENT, HOME, signalName, start } from "./processes.mjs";

const [STDIN, STDOUT, STDERR, EXIT, STDIN_EOF] = [0, 1, 2, 3, 4];
const SCROLLBACK_BYTES = 65536;
const MAX_BUFFERED_BYTES = 1 << 20;
const CLOSE_DELAY_MS = 5000;
const TERMINAL = `${import.meta.dirname}/terminal.py`;

const sessions = new Map();

class Session {
  created = new Date();
  scrollback = Buffer.alloc(0);
  socket;
  #sent = 0;
  #heldErrors = [];
  #orphaned;

  constructor(query, faults) {
    this.tty = query.get("tty") === "true";
    this.faults = faults;
    this.allowanceMs = milliseconds(query.get("max_run_after_disconnect") ?? (this.tty ? "0s" : "10s"));
    this.argv = query.has("cmd") ? query.getAll("cmd") : ["bash"];
    const given = query.getAll("env").map((entry) => entry.split(/=(.*)/s, 2));
    const env = given.length ? { HOME, ...Object.fromEntries(given) } : ENVIRONMENT;
    const [path, dir] = [query.get("path") ?? this.argv[0], query.get("dir")];
    const size = [query.get("rows") ?? "24", query.get("cols") ?? "80"];
    this.process = this.tty
      ? start("/usr/bin/python3", [TERMINAL, ...size, path, ...this.argv], { env, dir })
      : start(path, this.argv.slice(1), { argv0: this.argv[0], env, dir });
    const { child, stdin, stdout, stderr, status } = this.process;
    this.id = String(child.pid ?? 0);
    if (!this.tty && query.get("stdin") !== "true") stdin.end();
    stdin.on("drain", () => this.socket?.resume()).on("close", () => this.socket?.resume());
    stdout.on("data", (data) => this.#output(STDOUT, data));
    stderr.on("data", (data) => (faults.stderrOnStdout ? this.#holdBack(data) : this.#output(STDERR, data)));
    sessions.set(this.id, this);
    status.then(() => sessions.delete(this.id));
    this.ended = Promise.all([status, once(stdout, "close"), once(stderr, "close")]).then(([code]) => {
      this.#release();
      this.code = code;
    });
    this.#detach();
  }

  #holdBack(data) {
    if (this.#heldErrors.push(data) === 1) setTimeout(() => this.#release(), 20);
  }

  #release() {
    for (const data of this.#heldErrors.splice(0)) this.#output(STDOUT, data);
  }

  #flow(method) {
    this.process.stdout[method]();
    this.process.stderr[method]();
  }

  #output(id, data) {
    const { keep = "tail", bytes = SCROLLBACK_BYTES } = this.faults.lateAttach ?? {};
    const all = data.length >= bytes && keep === "tail" ? data : Buffer.concat([this.scrollback, data]);
    this.scrollback = keep === "head" ? all.subarray(0, bytes) : all.subarray(-bytes);
    if (this.socket) this.#send(id, data);
  }

  #send(id, data) {
    const { socket } = this;
    const { dropOutput, earlyTextExit } = this.faults;
    const room = dropOutput ? (dropOutput.afterBytes ?? 0) - this.#sent : Infinity;
    if (earlyTextExit && this.#sent === 0) socket.send(JSON.stringify({ type: "exit", exit_code: 0 }));
    this.#sent += data.length;
    socket.send(Buffer.concat([this.tty ? Buffer.of() : Buffer.of(id), data.subarray(0, Math.max(room, 0))]), () => {
      if (data.length > room) return dropOutput.reset ? socket.terminate() : socket.close(1000);
      if (socket.bufferedAmount < MAX_BUFFERED_BYTES) this.#flow("resume");
    });
    if (socket.bufferedAmount >= MAX_BUFFERED_BYTES) this.#flow("pause");
  }

  #detach() {
    this.socket = undefined;
    this.#flow("resume");
    if (this.allowanceMs) this.#orphaned = setTimeout(() => this.process.child.kill("SIGKILL"), this.allowanceMs);
  }

  #receive(data, binary) {
    const { stdin, child } = this.process;
    if (!binary) {
      const message = JSON.parse(data);
      if (message.type === "signal" && !this.faults.noSignalCapability) child.kill(signalName(message.signal));
      if (message.type === "resize" && this.tty) stdin.write(`${JSON.stringify(message)}\n`);
    } else if (this.tty) stdin.write(`${JSON.stringify({ keys: data.toString("base64") })}\n`);
    else if (data[0] === STDIN_EOF) stdin.end();
    else if (data[0] === STDIN && stdin.writable && !stdin.write(data.subarray(1))) this.socket?.pause();
  }

  attach(socket) {
    const say = (message) => socket.send(JSON.stringify(message));
    if (this.faults.closeWithoutFrames) return socket.close(1000);
    clearTimeout(this.#orphaned);
    this.socket = socket;
    socket.on("close", () => this.socket === socket && this.#detach());
    socket.on("message", (data, binary) => {
      try {
        this.#receive(data, binary);
      } catch {
        socket.close(1003);
      }
    });
    const path = this.code === undefined ? "normal_path" : "fast_path";
    say({ type: "debug", msg: `${path} history_len=${this.scrollback.length}`, pid: Number(this.id), t_ms: 0 });
    if (!this.faults.noSessionInfo) say({ type: "session_info", session_id: this.id, tty: this.tty });
    if (this.scrollback.length) this.#send(STDOUT, this.scrollback);
    this.ended.then(() => {
      if (this.faults.dropOutput && this.#sent > (this.faults.dropOutput.afterBytes ?? 0)) return;
      say({ type: "exit", exit_code: this.code });
      if (this.tty) return socket.close(1000);
      socket.send(Buffer.of(EXIT, this.code), () => setTimeout(() => socket.close(1000), CLOSE_DELAY_MS));
    });
  }
}

function find(id) {
  if (!sessions.has(id)) throw new Refusal(404, `session not found: ${id}`);
  return sessions.get(id);
}

export const execRoutes = {
  async "WS /exec"({ query, faults, accept }) {
    const session = new Session(query, faults);
    if (faults.lateAttach) await Promise.race([session.ended, sleep(faults.lateAttach.ms ?? 200)]);
    accept((socket) => session.attach(socket));
  },

  "WS /exec/:id"({ accept }, id) {
    const session = find(id);
    accept((socket) => session.attach(socket));
  },

  /** For the control action of that name. The API does not reach it. */
  async "POST /sh"({ request, response }) {
    const { stdin, stdout, stderr, status } = start("sh", ["-c", String(await readBody(request))], {
      env: ENVIRONMENT,
    });
    stdin.end();
    const texts = await Promise.all([stdout, stderr].map(async (output) => String(await readBody(output))));
    reply(response, 200, { status: await status, stdout: texts[0], stderr: texts[1] });
  },

  "GET /exec"({ response }) {
    const list = [...sessions.values()].map((session) => ({
      id: session.id,
      command: session.argv.join(" "),
      workdir: session.process.cwd,
      created: session.created,
      bytes_per_second: 0,
      is_active: session.socket !== undefined,
      tty: session.tty,
    }));
    reply(response, 200, { count: list.length, sessions: list });
  },

  async "POST /exec/:id/kill"({ query, response }, id) {
    const { child, status } = find(id).process;
    const signal = signalName(query.get("signal") ?? "TERM");
    const timeout = milliseconds(query.get("timeout") ?? "10s");
    const send = stream(response);
    child.kill(signal);
    send({ type: "signal", message: `sent ${signal}`, signal, pid: child.pid });
    const exited = await Promise.race([status.then(() => true), sleep(timeout, false)]);
    if (!exited) {
      send({ type: "timeout", message: "sending SIGKILL" });
      child.kill("SIGKILL");
    }
    const exit_code = await status;
    send({ type: exited ? "exited" : "killed", pid: child.pid });
    send({ type: "complete", exit_code });
    response.end();
  },
};

import { EventEmitter, once } from "node:events";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { milliseconds, Refusal, readJson, reply, stream } from "../http.mjs";
import { ENVIRONMENT, signalName, start } from "./processes.mjs";

/** On the disk, so that a checkpoint holds the definitions. */
const SAVED = "/.sprite/state/services.json";
const FIRST_RESTART_MS = 200;
const LAST_RESTART_MS = 2000;

const services = new Map();

function save() {
  writeFileSync(
    SAVED,
    JSON.stringify([...services.values()].map(({ definition, wanted }) => ({ definition, wanted }))),
  );
}

class Service extends EventEmitter {
  wanted = false;
  #running;
  #restart;

  constructor(definition) {
    super();
    this.definition = definition;
    this.state = { name: definition.name, status: "stopped", restart_count: 0 };
    this.log = `/.sprite/logs/services/${definition.name}.log`;
    appendFileSync(this.log, "");
    services.set(definition.name, this);
  }

  #tell(type, fields) {
    this.emit("event", { type, timestamp: Date.now(), ...fields });
  }

  start() {
    clearTimeout(this.#restart);
    this.wanted = true;
    if (this.#running) return;
    const { cmd, args, env, dir, needs } = this.definition;
    const running = start(cmd, args, { env: { ...ENVIRONMENT, ...env }, dir });
    this.#running = running;
    for (const name of needs) services.get(name)?.start();
    running.stdin.end();
    for (const type of ["stdout", "stderr"]) {
      running[type].setEncoding("utf8").on("data", (data) => {
        appendFileSync(this.log, data);
        this.#tell(type, { data });
      });
    }
    const { name, restart_count } = this.state;
    this.state = { name, status: "running", pid: running.child.pid, started_at: new Date(), restart_count };
    this.#tell("started");
    const drained = Promise.all([once(running.stdout, "close"), once(running.stderr, "close")]);
    running.ended = running.status.then(async (code) => {
      this.signal("SIGKILL");
      await Promise.race([drained, sleep(200)]);
      this.#exited(code);
    });
  }

  #exited(exit_code) {
    this.#running = undefined;
    const { name, restart_count } = this.state;
    this.state = { name, status: "stopped", restart_count };
    if (!this.wanted) return this.#tell("stopped", { exit_code });
    const delay = Math.min(FIRST_RESTART_MS * 2 ** restart_count, LAST_RESTART_MS);
    const next_restart_at = new Date(Date.now() + delay);
    Object.assign(this.state, { status: "failed", error: `exited with code ${exit_code}`, next_restart_at });
    this.#restart = setTimeout(() => {
      this.state.restart_count++;
      this.start();
    }, delay);
    this.#tell("exit", { exit_code });
  }

  signal(name) {
    try {
      process.kill(-this.#running.child.pid, name);
    } catch {
      // Its process group is gone already.
    }
  }

  async stop(timeoutMs = 5000) {
    clearTimeout(this.#restart);
    this.wanted = false;
    this.state.status = this.#running ? "stopping" : "stopped";
    if (!this.#running) return;
    this.#tell("stopping");
    this.signal("SIGTERM");
    const force = setTimeout(() => this.signal("SIGKILL"), timeoutMs);
    await this.#running.ended;
    clearTimeout(force);
  }

  /** Streams what happens during `act` and for a while after, or until the service exits. */
  async watch(response, durationMs, act) {
    const send = stream(response);
    const crashed = new Promise((resolve) => {
      const listener = (event) => {
        send(event);
        if (event.type === "exit") resolve();
      };
      this.on("event", listener);
      response.on("close", () => this.off("event", listener));
    });
    await act(send);
    save();
    await Promise.race([crashed, sleep(durationMs)]);
    send({ type: "complete", timestamp: Date.now(), log_files: { combined: this.log } });
    response.end();
  }
}

export function startSavedServices() {
  const saved = existsSync(SAVED) ? JSON.parse(readFileSync(SAVED)) : [];
  const loaded = saved.map(({ definition, wanted }) => [new Service(definition), wanted]);
  for (const [service, wanted] of loaded) if (wanted) service.start();
}

function find(name) {
  if (!services.has(name)) throw new Refusal(404, `service not found: ${name}`);
  return services.get(name);
}

const show = ({ definition, state }) => ({ ...definition, state });
const duration = (query, otherwise = "5s") => milliseconds(query.get("duration") ?? otherwise);
const other = (test) => [...services.values()].find(({ definition }) => test(definition))?.definition.name;

export const serviceRoutes = {
  "GET /services": ({ response }) => reply(response, 200, [...services.values()].map(show)),
  "GET /services/:name": ({ response }, name) => reply(response, 200, show(find(name))),

  async "PUT /services/:name"({ request, response, query }, name) {
    const { cmd, args, env, dir, needs, http_port = null } = await readJson(request);
    const definition = { name, cmd, args: args ?? [], env, dir, needs: needs ?? [], http_port };
    if (!/^\w[\w.-]*$/.test(name) || !cmd) throw new Refusal(400, "a service needs a plain name and a cmd");
    const existing = services.get(name)?.definition;
    if (existing && JSON.stringify([existing.cmd, existing.args]) === JSON.stringify([cmd, definition.args])) {
      return reply(response, 200, { message: "Service already running with that command" });
    }
    if (existing) throw new Refusal(409, `service ${name} already exists with a different command`);
    const holder = http_port && other((each) => each.http_port);
    if (holder) throw new Refusal(409, `service ${holder} already has an HTTP port`);
    const missing = definition.needs.find((need) => !services.has(need));
    if (missing) throw new Refusal(400, `dependency not found: ${missing}`);
    const durationMs = duration(query);
    const service = new Service(definition);
    await service.watch(response, durationMs, () => service.start());
  },

  async "POST /services/signal"({ request, response }) {
    const { name, signal } = await readJson(request);
    if (find(name).state.status !== "running") throw new Refusal(409, "service is not running");
    find(name).signal(signalName(signal));
    reply(response, 204);
  },

  "POST /services/:name/start"({ response, query }, name) {
    const service = find(name);
    return service.watch(response, duration(query), () => service.start());
  },

  "POST /services/:name/stop"({ response, query }, name) {
    const service = find(name);
    if (!service.wanted) throw new Refusal(409, "service is not running");
    const timeoutMs = milliseconds(query.get("timeout") ?? "10s");
    return service.watch(response, 0, () => service.stop(timeoutMs));
  },

  "POST /services/:name/restart"({ response, query, faults }, name) {
    if (faults.restartNotFound) throw new Refusal(404, "404 page not found");
    const service = find(name);
    return service.watch(response, duration(query), () => service.stop().then(() => service.start()));
  },

  "GET /services/:name/logs"({ response, query }, name) {
    const service = find(name);
    const lines = readFileSync(service.log, "utf8").match(/[^\n]*\n|[^\n]+/g) ?? [];
    return service.watch(response, duration(query, "0"), (send) => {
      for (const data of lines.slice(-Number(query.get("lines"))))
        send({ type: "stdout", data, timestamp: Date.now() });
    });
  },

  async "DELETE /services/:name"({ response }, name) {
    const service = find(name);
    const dependant = other(({ needs }) => needs.includes(name));
    if (dependant) throw new Refusal(409, `service ${dependant} depends on ${name}`);
    services.delete(name);
    save();
    await service.stop();
    reply(response, 204);
  },
};

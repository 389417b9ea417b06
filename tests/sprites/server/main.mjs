import { once } from "node:events";
import { createServer } from "node:http";
import { parseArgs } from "node:util";
import { dispatch, milliseconds, Refusal, readJson, refuse, reply } from "../http.mjs";
import { checkpointRoutes } from "./checkpoints.mjs";
import { addToken, control } from "./control.mjs";
import { Faults, intercept } from "./faults.mjs";
import { policyRoutes } from "./policies.mjs";
import { find, spriteRoutes } from "./sprites.mjs";
import { Wire } from "./wire.mjs";

const API_SOCKET = "/run/api.sock";
const MAX_URL_BYTES = 40_000;

const { values: options } = parseArgs({ options: { documented: { type: "boolean" } } });
const state = {
  documented: options.documented,
  sprites: new Map(),
  grants: new Map(),
  armed: new Faults(),
  wire: new Wire(API_SOCKET),
  log: [],
  host: { shared: [], programs: {} },
  serveInside: (sprite) => serve((call) => answerInside({ ...call, sprite })).listen(sprite.machine.apiSocket),
};

const taskRoutes = {
  "GET /tasks": ({ sprite, response }) => reply(response, 200, { tasks: Object.values(sprite.tasks) }),
  async "PUT /tasks/:name"({ sprite, request, response }, name) {
    const duration = milliseconds((await readJson(request)).expire);
    if (duration > 36e5) throw new Refusal(400, "a task expires within one hour");
    sprite.tasks[name] = { name, expires_at: new Date(Date.now() + duration) };
    reply(response, 200, sprite.tasks[name]);
  },
  "DELETE /tasks/:name"({ sprite, response }, name) {
    delete sprite.tasks[name];
    reply(response, 204);
  },
};

function answerForSprite(call, path) {
  const relayed = call.inside ? /^\/services(\/|$)/ : /^\/(exec|fs|proxy|services)(\/|$)/;
  if (relayed.test(path)) {
    return call.sprite.machine.relay(
      { ...call, faults: { ...call.faults, documented: call.documented } },
      path + call.search,
    );
  }
  return dispatch({ ...checkpointRoutes, ...policyRoutes, ...(call.inside && taskRoutes) }, call.method, path, call);
}

function answerInside(call) {
  return answerForSprite({ ...call, inside: true }, call.path.replace(/^\/v1/, ""));
}

function answerOutside(call) {
  if (call.request.url.length > MAX_URL_BYTES) throw new Refusal(414, "Request-URI Too Long");
  call.grant = state.grants.get(/^Bearer (.+)$/.exec(call.request.headers.authorization ?? "")?.[1]);
  if (!call.grant) throw new Refusal(401, { error: "authentication failed" });
  const [, name, rest] = /^\/v1\/sprites\/([^/]+)(\/.+)$/.exec(call.path) ?? [];
  if (!rest) return dispatch(spriteRoutes, call.method, call.path, call);
  return answerForSprite({ ...call, sprite: find(call, decodeURIComponent(name)) }, rest);
}

function serve(answer) {
  const handle = async (request, response, head) => {
    try {
      const { pathname: path, search, searchParams: query } = new URL(request.url, "http://sprite");
      const method = head ? "WS" : request.method;
      const faults = state.armed.take(method, path);
      state.log.push({ method, url: request.url, faults: Object.keys(faults) });
      if (!(await intercept(faults, request.socket))) return;
      await answer({ ...state, request, response, head, method, path, search, query, faults });
    } catch (error) {
      refuse(response, error);
    }
  };
  const server = createServer({ maxHeaderSize: 1 << 20, keepAliveTimeout: 60_000 }, handle);
  return server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => {});
    handle(request, socket, head);
  });
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

await once(serve(answerOutside).listen(API_SOCKET), "listening");
const controls = createServer((request, response) =>
  control(state, request, response).catch((error) => refuse(response, error)),
);
const started = { url: await listen(state.wire.server), token: addToken(state, {}), control: await listen(controls) };
console.log(JSON.stringify(started));
process.stdin
  .on("close", () => process.exit())
  .on("end", () => process.exit())
  .resume();

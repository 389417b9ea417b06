// How a test steers the stand-in. These routes have a port of their own, which no fault touches.
import { randomUUID } from "node:crypto";
import { Refusal, readJson, reply } from "../http.mjs";

export function addToken(state, grant) {
  const token = `stand-in/${randomUUID()}`;
  state.grants.set(token, grant);
  return token;
}

const ACTIONS = {
  fault: (state, fault) => state.armed.arm(fault),
  clearFaults: (state) => state.armed.clear(),
  latency(state, { ms }) {
    state.wire.roundTripMs = ms;
  },
  token: (state, grant) => addToken(state, grant),
  requests: (state) => state.log,
  clearRequests(state) {
    state.log.length = 0;
  },
  share(state, { path, program }) {
    if (program) state.host.programs[program] = path;
    else state.host.shared.push(path);
  },
  sh(state, { sprite, script }) {
    if (!state.sprites.has(sprite)) throw new Refusal(404, `no Sprite is named ${sprite}`);
    return state.sprites.get(sprite).machine.sh(script);
  },
  async pause(state, { cold }) {
    state.wire.cut();
    if (cold) await Promise.all([...state.sprites.values()].map((sprite) => sprite.machine.halt()));
  },
};

export async function control(state, request, response) {
  const action = request.url.slice(1);
  if (!Object.hasOwn(ACTIONS, action)) throw new Refusal(404, `the actions are ${Object.keys(ACTIONS).join(", ")}`);
  reply(response, 200, { result: await ACTIONS[action](state, await readJson(request)) });
}

import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../http.mjs";

const EXEC = "^WS .*/exec$";

/** Each fault, with the requests that it applies to unless it is given a `route`. README.md describes them. */
const ROUTES = {
  answer: "",
  delay: "",
  hang: "",
  loseReply: "",
  rateLimit: "",
  reset: "",

  closeWithoutFrames: EXEC,
  dropOutput: EXEC,
  earlyTextExit: EXEC,
  lateAttach: EXEC,
  noSessionInfo: EXEC,
  noSignalCapability: EXEC,
  stall: "^WS ",
  stderrOnStdout: EXEC,

  terseProxy: "^WS .*/proxy$",

  duplicateIs400: "^POST /v1/sprites$",
  hasMoreWithoutToken: "^GET /v1/sprites$",
  missingIs500: "^(GET|DELETE) /v1/sprites/[^/]+$",
  wrongColdStatus: "^GET /v1/sprites(/[^/]+)?$",

  checkpointError: "^POST .*/checkpoint$",
  checkpointWithoutId: "^POST .*/checkpoint$",
  cutStream: "^POST .*/(checkpoint|restore)$",
  preRestoreEntry: "^POST .*/restore$",
  restoreLeavesStreamOpen: "^POST .*/restore$",
  staleCreateTime: "^POST .*/checkpoint$",

  restartNotFound: "^POST .*/restart$",
};

export class Faults {
  #armed = [];

  arm(fault) {
    if (!Object.hasOwn(ROUTES, fault.name)) {
      throw new Refusal(400, `no fault is named ${fault.name}; there are ${Object.keys(ROUTES).join(", ")}`);
    }
    this.#armed.push({ times: Infinity, skip: 0, ...fault, route: new RegExp(fault.route ?? ROUTES[fault.name]) });
  }

  clear() {
    this.#armed = [];
  }

  /** Those that strike this request, by name. */
  take(method, path) {
    const taken = {};
    for (const fault of this.#armed) {
      if (fault.times === 0 || taken[fault.name] || !fault.route.test(`${method} ${path}`)) continue;
      if (fault.skip-- > 0) continue;
      fault.times--;
      taken[fault.name] = fault;
    }
    return taken;
  }
}

function rateLimit({ code = "concurrent_sprite_limit_exceeded", bodySeconds, headerSeconds }) {
  const body = { error: code, message: "Too many Sprites at once", limit: 3, retry_after_seconds: bodySeconds };
  return new Refusal(429, body, headerSeconds === undefined ? {} : { "retry-after": headerSeconds });
}

/** Applies the faults that any route can have. Gives false if the request is to go no further. */
export async function intercept(faults, socket) {
  if (faults.delay) await sleep(faults.delay.ms);
  if (faults.rateLimit) throw rateLimit(faults.rateLimit);
  if (faults.answer) throw new Refusal(faults.answer.status, faults.answer.body ?? "", faults.answer.headers);
  if (faults.reset) socket.destroy();
  if (faults.loseReply) {
    const cut = () => socket.destroy() && true;
    Object.assign(socket, { write: cut, _writev: cut, _write: cut });
  }
  return !faults.reset && !faults.hang;
}

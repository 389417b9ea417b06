// zx requires this module as it loads. Only what it reads then may be evaluated into the snapshot.
import type * as NodeHttp from "node:http";
import { defineLazyFrom } from "./lazy.ts";
import { validateHeaderName, validateHeaderValue } from "./validation.ts";

type Api = typeof import("./api.ts").default;
const load = (): Api => require("./api.ts").default;

const http = {
  validateHeaderName,
  validateHeaderValue: (name: string, value: unknown) => validateHeaderValue(name, value),
  get globalAgent() {
    return load().defaults.agent;
  },
  set globalAgent(agent) {
    load().defaults.agent = agent;
  },
  get WebSocket() {
    return require("../../web/websocket/index.ts").WebSocket;
  },
};

export default defineLazyFrom(http, load, [
  "_connectionListener",
  "METHODS",
  "STATUS_CODES",
  "Agent",
  "ClientRequest",
  "IncomingMessage",
  "OutgoingMessage",
  "Server",
  "ServerResponse",
  "createServer",
  "get",
  "request",
  "setMaxIdleHTTPParsers",
  "setGlobalProxyFromEnv",
  "maxHeaderSize",
  "CloseEvent",
  "MessageEvent",
]) satisfies Record<keyof typeof NodeHttp, unknown>;

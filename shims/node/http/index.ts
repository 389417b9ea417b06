import type * as NodeHttp from "node:http";
import { validateInteger, validateObject } from "../../internal/validate.ts";
import { CloseEvent, MessageEvent } from "../../web/standard.ts";
import process from "../process/index.ts";
import { Agent, defaults, GLOBAL_AGENT_OPTIONS } from "./agent.ts";
import { callable } from "./callable.ts";
import { MAX_HEADER_SIZE, METHODS, STATUS_CODES } from "./constants.ts";
import { IncomingMessage } from "./incoming.ts";
import { OutgoingMessage } from "./outgoing.ts";
import { ClientRequest } from "./request.ts";
import { ServerResponse } from "./response.ts";
import { connectionListener, Server } from "./server.ts";
import { validateHeaderName, validateHeaderValue } from "./validation.ts";

function setGlobalProxyFromEnv(proxyEnv: NodeHttp.ProxyEnv = process.env): () => void {
  validateObject(proxyEnv, "proxyEnv");
  const { default: https }: typeof import("../https/index.ts") = require("../https/index.ts");
  const earlier = [defaults.agent, https.globalAgent] as const;
  const options = { ...GLOBAL_AGENT_OPTIONS, proxyEnv };
  [defaults.agent, https.globalAgent] = [new Agent(options), new https.Agent(options)];
  return () => {
    [defaults.agent, https.globalAgent] = earlier;
  };
}

export default {
  _connectionListener: connectionListener,
  METHODS: [...METHODS],
  STATUS_CODES,
  Agent: callable(Agent),
  ClientRequest: callable(ClientRequest),
  IncomingMessage: callable(IncomingMessage),
  OutgoingMessage: callable(OutgoingMessage),
  Server: callable(Server),
  ServerResponse: callable(ServerResponse),
  createServer: (...args: ConstructorParameters<typeof Server>) => new Server(...args),
  get: (...args: unknown[]) => new ClientRequest(...args).end(),
  request: (...args: unknown[]) => new ClientRequest(...args),
  /** No parser is kept idle, so any limit holds. */
  setMaxIdleHTTPParsers: (max: unknown) => validateInteger(max, "max", 1),
  setGlobalProxyFromEnv,
  maxHeaderSize: MAX_HEADER_SIZE,
  validateHeaderName,
  validateHeaderValue: (name: string, value: unknown) => validateHeaderValue(name, value),
  get globalAgent() {
    return defaults.agent;
  },
  set globalAgent(agent) {
    defaults.agent = agent;
  },
  get WebSocket() {
    return require("../../web/websocket/index.ts").WebSocket;
  },
  CloseEvent,
  MessageEvent,
} satisfies Record<keyof typeof NodeHttp | "_connectionListener", unknown>;

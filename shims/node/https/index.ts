// Gives the classes of http the constructors that programs compare with.
import "../http/index.ts";
import type * as NodeHttps from "node:https";
import type { TlsOptions } from "node:tls";
import { HTTPS_FRAME } from "../../runtime/stack.ts";
import { GLOBAL_AGENT_OPTIONS } from "../http/agent.ts";
import { callable } from "../http/callable.ts";
import { ClientRequest } from "../http/request.ts";
import { readArguments } from "../http/request-options.ts";
import { serverOver, type Transport } from "../http/server.ts";
import tls from "../tls/index.ts";
import { Agent } from "./agent.ts";

const Server = serverOver(tls.Server as unknown as Transport, "secureConnection", (options: TlsOptions) => {
  const negotiates = options.ALPNProtocols || options.ALPNCallback;
  return negotiates ? options : { ...options, ALPNProtocols: ["http/1.1"] };
});

const inVisibleFrame = {
  [HTTPS_FRAME](args: unknown[]): ClientRequest {
    const [options, listener] = readArguments(args);
    options._defaultAgent = https.globalAgent;
    return new ClientRequest(options, listener);
  },
}[HTTPS_FRAME];

function request(...args: unknown[]): ClientRequest {
  return inVisibleFrame(args);
}

const https = {
  Agent: callable(Agent),
  globalAgent: new Agent(GLOBAL_AGENT_OPTIONS),
  Server: callable(Server),
  createServer: (...args: ConstructorParameters<typeof Server>) => new Server(...args),
  get: (...args: unknown[]): ClientRequest => request(...args).end(),
  request,
} satisfies Record<keyof typeof NodeHttps, unknown>;

export default https;

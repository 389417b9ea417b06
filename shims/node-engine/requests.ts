// Finds the requests that are under way on Node.js, for which a run waits after its `return`.
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import { Socket } from "node:net";
import { trackHttpRequest, trackRequest } from "../runtime/pending.ts";
import { intercept } from "./intercept.ts";

const BODY_READERS = ["arrayBuffer", "blob", "bytes", "formData", "json", "text"];
let hasFetched = false;

function tracked(describe: () => string, request: unknown): Promise<unknown> {
  return (request as Promise<unknown>).finally(trackRequest(describe));
}

function describeUrl(target: unknown): string {
  const url = `${target instanceof Request ? target.url : target}`;
  return URL.canParse(url) ? `a request to ${new URL(url).host}` : "a request";
}

/** Not before the first fetch, since a look at `Response` loads Node's client. */
function trackBodies(): void {
  hasFetched = true;
  for (const name of BODY_READERS) {
    intercept(Response.prototype, name, (call, args, self) =>
      tracked(() => describeUrl((self as Response).url), call(...args)),
    );
  }
}

export function trackRequests(): void {
  intercept(globalThis, "fetch", (call, args) => {
    if (!hasFetched) trackBodies();
    return tracked(() => describeUrl(args[0]), call(...args));
  });
  subscribe("http.client.request.start", (message) =>
    trackHttpRequest((message as { request: ClientRequest }).request),
  );
  intercept(Socket.prototype, "connect", (call, args, self) => {
    const socket = self as Socket;
    const isWaiting = () => socket.connecting || socket.writableLength > 0;
    socket.once(
      "close",
      trackRequest(() => (socket.connecting ? "a new connection" : "a write to a socket"), isWaiting),
    );
    return call(...args);
  });
}

// Finds the requests that are under way on Node.js, for which a run waits after its `return`.
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import { Socket } from "node:net";
import { finished } from "node:stream";
import { trackHttpRequest, trackRequest } from "../runtime/pending.ts";
import { intercept } from "./intercept.ts";

function describeUrl(target: unknown): string {
  const url = `${target instanceof Request ? target.url : target}`;
  return URL.canParse(url) ? `a request to ${new URL(url).host}` : "a request";
}

/** A body that nobody reads is not waited for. */
function trackBody(response: Response): Response {
  const { body, url } = response;
  if (body)
    finished(
      body as never,
      trackRequest(
        () => describeUrl(url),
        () => body.locked,
      ),
    );
  return response;
}

export function trackRequests(): void {
  intercept(globalThis, "fetch", (call, args) =>
    (call(...args) as Promise<Response>).then(trackBody).finally(trackRequest(() => describeUrl(args[0]))),
  );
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

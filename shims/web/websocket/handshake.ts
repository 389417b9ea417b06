import { hash } from "../../node/crypto/hash.ts";
import { randomBytes } from "../../node/crypto/random.ts";
import type { IncomingMessage } from "../../node/http/incoming.ts";
import http from "../../node/http/index.ts";
import type { ClientRequest } from "../../node/http/request.ts";
import type { HttpSocket } from "../../node/http/socket.ts";
import https from "../../node/https/index.ts";
import { urlToHttpOptions } from "../../node/url/index.ts";

export interface Offer {
  url: URL;
  protocols: string[];
  headers: Record<string, string>;
}

export interface Outcome {
  opened(socket: HttpSocket, protocol: string): void;
  failed(error: Error): void;
}

const ACCEPT_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

function objectionTo({ headers }: IncomingMessage, key: string, offer: Offer): string | undefined {
  const protocol = headers["sec-websocket-protocol"];
  if (headers.upgrade?.toLowerCase() !== "websocket") return 'Server did not set Upgrade header to "websocket".';
  if (headers["sec-websocket-accept"] !== hash("sha1", key + ACCEPT_SALT, "base64")) {
    return "Incorrect hash received in Sec-WebSocket-Accept header.";
  }
  if (headers["sec-websocket-extensions"]) return "Server chose an extension that was not offered.";
  if (protocol === undefined ? offer.protocols.length > 0 : !offer.protocols.includes(protocol)) {
    return "Server did not choose one of the offered protocols.";
  }
  return undefined;
}

/** Destroying the request that this gives makes the handshake fail. */
export function shakeHands(offer: Offer, outcome: Outcome): ClientRequest {
  const isSecure = offer.url.protocol === "wss:";
  const key = randomBytes(16)?.toString("base64") as string;
  const request = (isSecure ? https : http).get({
    ...urlToHttpOptions(offer.url),
    protocol: isSecure ? "https:" : "http:",
    agent: false,
    headers: {
      accept: "*/*",
      "user-agent": "node",
      pragma: "no-cache",
      "cache-control": "no-cache",
      ...offer.headers,
      connection: "upgrade",
      upgrade: "websocket",
      "sec-websocket-key": key,
      "sec-websocket-version": "13",
      ...(offer.protocols.length > 0 && { "sec-websocket-protocol": offer.protocols.join(", ") }),
    },
  });
  request.on("error", outcome.failed);
  request.on("response", ({ statusCode }) => {
    request.destroy(new Error(`Server answered the handshake with status ${statusCode}, not 101.`));
  });
  request.on("upgrade", (response, socket, head) => {
    const objection = objectionTo(response, key, offer);
    if (objection) {
      socket.destroy();
      outcome.failed(new Error(objection));
      return;
    }
    if (head.length > 0) socket.unshift(head);
    outcome.opened(socket, response.headers["sec-websocket-protocol"] ?? "");
  });
  return request;
}

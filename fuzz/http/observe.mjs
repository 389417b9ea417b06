// Gives bytes to a server or a client of `node:http`, and tells what that made of them. No real socket is opened.
import { once } from "node:events";
import http from "node:http";
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { caseOf } from "./cases.mjs";

function summary(incoming) {
  let body = "";
  for (let chunk = incoming.read(); chunk; chunk = incoming.read()) body += chunk.toString("latin1");
  const { method, url, statusCode, rawHeaders, rawTrailers, complete } = incoming;
  return { start: statusCode ?? `${method} ${url}`, rawHeaders, rawTrailers, body, complete };
}

export async function observe({ isRequest, options }, pieces) {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const incoming = [];
  let code;
  const received = (message) => incoming.push(message.on("error", () => {}));
  const failed = (error) => {
    code ??= error.code;
  };
  if (isRequest) {
    const server = http.createServer({ ...options, requireHostHeader: false }, received);
    server.on("clientError", failed).emit("connection", socket);
  } else {
    await once(http.get({ ...options, createConnection: () => socket }, received).on("error", failed), "socket");
  }
  for (const piece of pieces) if (!code && !socket.destroyed) socket.emit("data", Buffer.from(piece, "latin1"));
  const messages = incoming.map(summary);
  await setImmediate();
  // A client stops reading after its response, so only some splits show it what follows.
  const seen = { messages, code: !isRequest && messages[0]?.complete ? undefined : code };
  socket.destroy();
  return seen;
}

/** Prints a line for each seed, with what the whole input and its pieces gave. */
export async function report(first, count) {
  for (let seed = first; seed < first + count; seed++) {
    const made = caseOf(seed);
    console.log(JSON.stringify({ whole: await observe(made, [made.input]), split: await observe(made, made.pieces) }));
  }
}

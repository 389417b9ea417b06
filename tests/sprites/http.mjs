// What the server and the agent inside each Sprite have in common.
import { STATUS_CODES } from "node:http";

/** An answer other than success. A string body is sent as plain text, as routes inside a Sprite do. */
export class Refusal extends Error {
  constructor(status, body, headers = {}) {
    super(`HTTP ${status}`);
    Object.assign(this, { status, body, headers });
  }
}

function encode(body) {
  return typeof body === "string" ? ["text/plain", `${body}\n`] : ["application/json", JSON.stringify(body)];
}

export function reply(response, status, body, headers = {}) {
  if (body === undefined) return response.writeHead(status, headers).end();
  const [type, text] = encode(body);
  response.writeHead(status, { "content-type": type, ...headers }).end(text);
}

/** Answers with what a handler threw. `target` is a response, or the socket of an upgrade. */
export function refuse(target, error) {
  if (!(error instanceof Refusal)) console.error(error);
  const { status, body, headers } = error instanceof Refusal ? error : new Refusal(500, String(error));
  if (target.headersSent) return target.destroy();
  if (target.writeHead) return reply(target, status, body, headers);
  const [type, text] = encode(body);
  const fields = { "content-type": type, "content-length": Buffer.byteLength(text), connection: "close", ...headers };
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value}\r\n`);
  target.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${text}`);
}

/** Starts an NDJSON answer, and gives the function that sends a line. */
export function stream(response) {
  response.writeHead(200, { "content-type": "application/x-ndjson" }).flushHeaders();
  return (line) => response.writableEnded || response.write(`${JSON.stringify(line)}\n`);
}

export async function readBody(request) {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function readJson(request) {
  try {
    return JSON.parse((await readBody(request)).toString() || "{}");
  } catch {
    throw new Refusal(400, "invalid JSON body");
  }
}

/** Calls the handler of a table like `{ "GET /services/:name": (call, name) => ... }`. */
export function dispatch(routes, method, path, call) {
  for (const [route, handler] of Object.entries(routes)) {
    const match = new RegExp(`^${route.replace(/:\w+/g, "([^/]+)")}$`).exec(`${method} ${path}`);
    if (match) return handler(call, ...match.slice(1).map(decodeURIComponent));
  }
  throw new Refusal(404, "404 page not found");
}

/** Of a duration in Go's notation, such as `1.5s`. */
export function milliseconds(text) {
  if (text === "0") return 0;
  const [, amount, unit] = /^([\d.]+)(ms|s|m|h)$/.exec(text) ?? [];
  if (!unit) throw new Refusal(400, `invalid duration ${JSON.stringify(text)}`);
  return amount * { ms: 1, s: 1e3, m: 6e4, h: 36e5 }[unit];
}

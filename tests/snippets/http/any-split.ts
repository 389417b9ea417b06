// Property: however the input is cut into reads, the parser sees the same messages and the same error.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";

let seed = 20_240_229;
function below(limit) {
  seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0;
  return Math.floor((seed / 2 ** 32) * limit);
}
const oneOf = (items) => items[below(items.length)];

const BODIES = [
  "Content-Length: 0\r\n\r\n",
  "Content-Length: 5\r\n\r\nab\r\nc",
  'Transfer-Encoding: chunked\r\n\r\n2;a=b;c="d\\"e"\r\nxy\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n',
];
const NOISE = ["\r", "\n", "\r\n", " ", "\t", ":", ";", "\0", "\xff", "0", "f", '"', ""];
// Long enough to fall on either side of the limit.
const MAX_HEADER_SIZE = 96;
const message = (firstLine) => `${firstLine}\r\nHost: a\r\nPad:  ${"p".repeat(below(70))} \r\n${oneOf(BODIES)}`;

function damaged(input) {
  const index = below(input.length);
  return below(2) ? input : damaged(input.slice(0, index) + oneOf(NOISE) + input.slice(index + below(2)));
}

function cut(input, longest) {
  const pieces = [];
  for (let start = 0; start < input.length; start += pieces.at(-1).length) {
    pieces.push(input.slice(start, start + 1 + below(longest)));
  }
  return pieces;
}

/** `attach` puts a parser on the socket, and is given a way to record messages and errors. */
async function observe(attach, pieces) {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const seen = { messages: [], code: undefined };
  const failed = (error) => {
    seen.code ??= error.code;
  };
  await attach(socket, (incoming) => seen.messages.push(incoming), failed);
  for (const piece of pieces) if (!seen.code) socket.emit("data", Buffer.from(piece, "latin1"));
  const messages = seen.messages.map((incoming) => {
    let body = "";
    for (let chunk = incoming.read(); chunk; chunk = incoming.read()) body += chunk.toString("latin1");
    const { method, url, statusCode, rawHeaders, rawTrailers, complete } = incoming;
    return { method, url, statusCode, rawHeaders, rawTrailers, complete, body };
  });
  await setImmediate();
  return { messages, code: seen.code };
}

const asServer = (httpValidation) => (socket, received, failed) => {
  const server = http.createServer({ maxHeaderSize: MAX_HEADER_SIZE, httpValidation }, received);
  server.on("clientError", failed).emit("connection", socket);
};
const asClient = (httpValidation) => (socket, received, failed) => {
  const options = { createConnection: () => socket, maxHeaderSize: MAX_HEADER_SIZE, httpValidation };
  return once(http.get(options, received).on("error", failed), "socket");
};

const outcomes = new Set();
for (let round = 0; round < 400; round++) {
  const validation = oneOf(["strict", "strict", "relaxed", "insecure"]);
  const [attach, input] = below(3)
    ? [asServer(validation), damaged(message("POST /a?b HTTP/1.1") + message("PUT http://c/ HTTP/1.1"))]
    : [asClient(validation), damaged(`HTTP/1.1 100 Continue\r\n\r\n${message("HTTP/1.1 200 OK")}`)];
  const whole = await observe(attach, [input]);
  outcomes.add(whole.code);
  for (const longest of [1, 30]) {
    const split = await observe(attach, cut(input, longest));
    // A client stops reading after its response, so only a single read can show it what follows.
    if (split.messages[0]?.statusCode && split.messages[0].complete) split.code = whole.code;
    assert.deepEqual(split, whole, `${validation}: ${JSON.stringify(input)}`);
  }
}
assert.ok(outcomes.has(undefined) && outcomes.has("HPE_HEADER_OVERFLOW") && outcomes.size > 6);

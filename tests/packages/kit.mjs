// What the cases share. The runner imports each of these, by its name, for a case that calls it.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import { text } from "node:stream/consumers";

/** Has a server, or a handler of HTTP requests, listen on loopback for as long as `use` takes. */
export async function serve(given, use) {
  const server = typeof given === "function" ? http.createServer(given) : given;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  try {
    return await use(`http://127.0.0.1:${port}`, port);
  } finally {
    server.close();
    server.closeAllConnections?.();
  }
}

/** Gives the status and the body of a response, and the headers that are named. */
export async function ask(url, init, ...headers) {
  const response = await fetch(url, init);
  return [response.status, await response.text(), ...headers.map((name) => response.headers.get(name))];
}

/** Makes a handler that answers with JSON. By default that describes the request. */
export function api(answer = ({ method, url, body }) => ({ method, url, body }), headers = {}) {
  return async (request, response) => {
    const body = await text(request);
    response.writeHead(200, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(answer({ method: request.method, url: request.url, headers: request.headers, body })));
  };
}

/** Makes a TCP server that answers each whole message. `sizeOf` gives the size of the first one in some bytes. */
export function wire({ greeting = "", sizeOf, answer }) {
  return net.createServer((socket) => {
    let pending = Buffer.alloc(0);
    socket.on("error", () => {}).write(greeting);
    socket.on("data", (chunk) => {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length > 0) {
        const size = sizeOf(pending);
        if (!(size > 0 && size <= pending.length)) return;
        const reply = answer(pending.subarray(0, size));
        pending = pending.subarray(size);
        if (reply === null) return socket.end();
        socket.write(reply);
      }
    });
  });
}

/** Makes as much of a Redis server as a client needs to set a key and get it. */
export function redisServer() {
  const values = new Map();
  const linesOf = (bytes) => String(bytes).split("\r\n");
  return wire({
    sizeOf(bytes) {
      const lines = linesOf(bytes);
      const count = 1 + 2 * lines[0].slice(1);
      return lines.length > count && Buffer.byteLength(lines.slice(0, count).join("\r\n")) + 2;
    },
    answer(message) {
      const [, , command, , key, , value] = linesOf(message);
      if (/^set$/i.test(command)) values.set(key, value);
      if (/^hello$/i.test(command)) return "%1\r\n+proto\r\n:3\r\n";
      return /^get$/i.test(command) ? `+${values.get(key)}\r\n` : "+OK\r\n";
    },
  });
}

/** Writes files, given their text by their paths. */
export function plant(files) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(name), { recursive: true });
    fs.writeFileSync(name, content);
  }
}

/** Gives the text of the files under a directory, by their paths. */
export function tree(directory) {
  const names = fs.readdirSync(directory, { recursive: true }).sort();
  const files = names.filter((name) => fs.statSync(path.join(directory, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, fs.readFileSync(path.join(directory, name), "utf8")]));
}

/** Awaits the callback that `start` is given. */
export function called(start) {
  return new Promise((resolve, reject) => start((error, value) => (error ? reject(error) : resolve(value))));
}

/** Awaits an event, and gives its first argument. */
export async function heard(emitter, name) {
  return (await once(emitter, name))[0];
}

/** Reads a stream of bytes to its end. */
export function drain(stream) {
  return new Promise((resolve, reject) => {
    const chunks = [];
    stream.on("data", (chunk) => chunks.push(Buffer.from(chunk)));
    stream.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

const server = createServer((_, response) => response.end("own")).listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://localhost:${server.address().port}`;
assert.equal(await (await fetch(url)).text(), "own");
server.closeAllConnections();
await once(server.close(), "close");
await assert.rejects(fetch(url), (error) => error.cause.code === "ECONNREFUSED");

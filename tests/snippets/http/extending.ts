// The ways in which packages build on http.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import { inherits } from "node:util";

const responseMethods = Object.create(http.ServerResponse.prototype, {
  send: {
    value(body) {
      this.end(body);
    },
  },
});
const server = http.Server((req, res) => {
  Object.setPrototypeOf(res, responseMethods);
  res.writeHead = function (...args) {
    this.setHeader("Hooked", "yes");
    return http.ServerResponse.prototype.writeHead.apply(this, args);
  };
  res.send(`${req.url} ${req.headers["proxy-authorization"]}`);
});
assert.ok(server instanceof http.Server && server instanceof net.Server);
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = server.address();
const base = `http://127.0.0.1:${port}`;

function OldAgent(options) {
  http.Agent.call(this, options);
}
inherits(OldAgent, http.Agent);

class LateAgent extends http.Agent {
  createConnection(_options, callback) {
    setImmediate(() => callback(null, net.connect(port, "127.0.0.1")));
  }
}

assert.equal(new OldAgent({ maxSockets: 3 }).maxSockets, 3);
for (const agent of [new OldAgent(), new LateAgent(), false]) {
  const [response] = await once(http.get(base, { agent }), "response");
  assert.deepEqual([response.headers.hooked, await text(response)], ["yes", "/ undefined"]);
}

// The server stands in for its own proxy, which is told the whole URL.
const HTTP_PROXY = `http://a:b@127.0.0.1:${port}`;
const through = async (proxyEnv) =>
  text((await once(http.get(base, { agent: new http.Agent({ proxyEnv }) }), "response"))[0]);
assert.equal(await through({ HTTP_PROXY }), `${base}/ Basic YTpi`);
assert.equal(await through({ HTTP_PROXY, NO_PROXY: "127.0.0.1" }), "/ undefined");

const standalone = new http.ServerResponse({ method: "GET", httpVersionMajor: 1, httpVersionMinor: 1 });
standalone.strictContentLength = true;
standalone.writeHead(200, { "Content-Length": 2 });
assert.match(standalone._header, /^HTTP\/1.1 200 OK\r\nContent-Length: 2\r\nDate: /);
assert.throws(() => standalone.setHeader("a", "b"), { code: "ERR_HTTP_HEADERS_SENT" });
assert.throws(() => standalone.end("abc"), { code: "ERR_HTTP_CONTENT_LENGTH_MISMATCH" });
server.close();

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { buffer, text } from "node:stream/consumers";

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server.address().port;
}

// The answer comes after the client has ended its side.
const counter = net.createServer({ allowHalfOpen: true }, (socket) => {
  socket.resume().on("end", () => socket.end(`${socket.bytesRead} from ${socket.remoteAddress}`));
});
const port = await portOf(counter);
const events = [];
const client = net.connect(port, "127.0.0.1").end("héllo");
for (const name of ["connect", "ready", "finish", "end", "close"]) client.on(name, () => events.push(name));
const closed = once(client, "close");
assert.equal(client.readyState, "opening");
assert.equal(await text(client), "6 from 127.0.0.1");
await closed;
assert.deepEqual(events, ["connect", "ready", "finish", "end", "close"]);

const data = randomBytes(5_000_000);
const echoed = net.connect(await portOf(net.createServer((socket) => socket.pipe(socket))));
assert.equal(echoed.write(data), false);
assert.ok(data.equals(await buffer(echoed.end())));

const [taken] = await once(net.createServer().listen(port, "127.0.0.1"), "error");
assert.equal(taken.message, `listen EADDRINUSE: address already in use 127.0.0.1:${port}`);
await once(counter.close(), "close");
const [refused] = await once(net.connect(port, "127.0.0.1"), "error");
assert.deepEqual({ ...refused }, { errno: -111, code: "ECONNREFUSED", syscall: "connect", address: "127.0.0.1", port });

const resetting = await portOf(net.createServer((socket) => socket.once("data", () => socket.resetAndDestroy())));
const victim = net.connect(resetting, () => victim.write("x"));
assert.equal((await once(victim, "error"))[0].code, "ECONNRESET");

const idle = net.connect({ port: resetting, timeout: 1 });
await once(idle, "timeout");
assert.equal(idle.destroyed, false);
idle.destroy();

const local = net.createServer((socket) => socket.end("by path")).listen("test.sock");
assert.equal(await text(net.connect("test.sock")), "by path");
local.close();

const blockList = new net.BlockList();
blockList.addSubnet("127.0.0.0", 8);
assert.deepEqual([blockList.check("::ffff:7f00:1", "ipv6"), blockList.check("128.0.0.1")], [true, false]);
assert.equal((await once(net.connect({ port, host: "127.0.0.1", blockList }), "error"))[0].code, "ERR_IP_BLOCKED");
assert.deepEqual(["1.2.3.4", "01.2.3.4", "::1", "fe80::1%lo", ":::", ""].map(net.isIP), [4, 0, 6, 6, 0, 0]);
assert.throws(() => net.connect(65536), { code: "ERR_SOCKET_BAD_PORT" });

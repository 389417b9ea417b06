// Against a name server of the test's own, on loopback.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import dns from "node:dns";
import { once } from "node:events";

assert.deepEqual(await dns.promises.lookup("localhost", 4), { address: "127.0.0.1", family: 4 });
assert.deepEqual(await dns.promises.lookup("::1", { all: true }), [{ address: "::1", family: 6 }]);
assert.throws(() => dns.lookup("localhost", { family: 5 }, () => {}), { code: "ERR_INVALID_ARG_VALUE" });
assert.throws(() => new dns.Resolver().setServers(["nonsense"]), { code: "ERR_INVALID_IP_ADDRESS" });

// By type. `c00c` points back at the name in the question.
const records = {
  1: ["7f000002", "7f000003"],
  2: ["026e73c00c"],
  5: ["03777777c00c"],
  12: ["04686f7374047465737400"],
  15: ["000a046d61696cc00c"],
  16: ["02763d0131"],
  28: ["20010db8000000000000000000000001"],
  33: ["000100021f900161047465737400"],
};
const script = `const records = ${JSON.stringify(records)};
  const socket = require("dgram").createSocket("udp4").bind(0, "127.0.0.1", () => console.log(String(socket.address().port)));
  const hex = (number) => number.toString(16).padStart(4, "0");
  socket.on("message", (query, { port }) => {
    const end = query.indexOf(0, 12) + 5, type = query.readUInt16BE(end - 4), has = (word) => query.includes(word);
    const found = has("missing") || has("empty") ? [] : has("loop") ? ["c0" + hex(end + 12).slice(2)] : records[type];
    const head = query.toString("hex", 0, 2) + (has("missing") ? "8183" : "8180") + "0001" + hex(found.length) + "00000000";
    const answers = found.map((data) => "c00c" + hex(type) + "00010000003c" + hex(data.length / 2) + data);
    if (!has("silent")) socket.send(Buffer.from(head + query.toString("hex", 12, end) + answers.join(""), "hex"), port, "127.0.0.1");
  });`;
const server = spawn("node", ["-e", script]);
const servers = [`127.0.0.1:${Number((await once(server.stdout, "data"))[0])}`];
const resolver = new dns.promises.Resolver();
resolver.setServers(servers);
assert.deepEqual(resolver.getServers(), servers);

const plain = (list) => list.map((record) => ({ ...record }));
assert.deepEqual(await resolver.resolve("a.test"), ["127.0.0.2", "127.0.0.3"]);
assert.deepEqual({ ...(await resolver.resolve4("a.test", { ttl: true }))[0] }, { address: "127.0.0.2", ttl: 60 });
assert.deepEqual(await resolver.resolve6("a.test"), ["2001:db8::1"]);
assert.deepEqual(await resolver.resolveNs("a.test"), ["ns.a.test"]);
assert.deepEqual(await resolver.resolveCname("a.test"), ["www.a.test"]);
assert.deepEqual(await resolver.resolveTxt("a.test"), [["v=", "1"]]);
assert.deepEqual(plain(await resolver.resolveMx("a.test")), [{ exchange: "mail.a.test", priority: 10, type: "MX" }]);
const service = { name: "a.test", port: 8080, priority: 1, weight: 2, type: "SRV" };
assert.deepEqual(plain(await resolver.resolveSrv("a.test")), [service]);
assert.deepEqual(await resolver.reverse("127.0.0.2"), ["host.test"]);
await assert.rejects(resolver.resolve4("missing.test"), {
  code: "ENOTFOUND",
  message: "queryA ENOTFOUND missing.test",
});
await assert.rejects(resolver.resolveMx("empty.test"), { code: "ENODATA" });
await assert.rejects(resolver.resolveNs("loop.test"), { code: /^EBAD(RESP|NAME)$/ });

const unanswered = resolver.resolve4("silent.test");
resolver.cancel();
await assert.rejects(unanswered, { code: "ECANCELLED" });
const hasty = new dns.promises.Resolver({ timeout: 1, tries: 1 });
hasty.setServers(servers);
await assert.rejects(hasty.resolve4("silent.test"), { code: "ETIMEOUT" });
server.kill();

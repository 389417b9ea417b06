// A run can use a secret, and can neither see it nor send it anywhere else.
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { closeSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { listen, site } from "./servers.mjs";
import { SECRET, shell, World } from "./world.mjs";

const CURL = 'curl -sS -H "Authorization: Bearer $API_KEY"';
const HEADERS = '{ authorization: "Bearer " + process.env.API_KEY }';

async function start(world, options, flags = []) {
  const server = await site(world, options);
  world.env.API_KEY = SECRET;
  return [server, world.session(["--credential", `API_KEY=${server.host}`, ...flags])];
}

function descendants(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean),
  );
  return children.flatMap((child) => [child, ...descendants(child)]);
}

/** Says whether a process has the text in the memory that it can write. */
function holds(pid, text) {
  const [memory, chunk] = [openSync(`/proc/${pid}/mem`), Buffer.alloc(1 << 24)];
  const ranges = readFileSync(`/proc/${pid}/smaps`, "utf8").matchAll(/^(\w+)-(\w+) rw.*\n(?:.*\n)*?Rss: +(\d+)/gm);
  let isFound = false;
  for (const [, from, to] of ranges.filter((range) => range[3] !== "0")) {
    const end = BigInt(`0x${to}`);
    for (let at = BigInt(`0x${from}`); at < end; at += BigInt(chunk.length - text.length)) {
      try {
        isFound ||= chunk
          .subarray(0, readSync(memory, chunk, 0, Math.min(chunk.length, Number(end - at)), at))
          .includes(text);
      } catch (error) {
        // A spare worker that is still starting may have unmapped it.
        if (error.code !== "EIO") throw error;
      }
    }
  }
  closeSync(memory);
  return isFound;
}

test("the secret is in no jailed process, variable, file or output, though the server echoes it", async () => {
  await using world = await World.create();
  // The name does not look like a secret's.
  world.env.EDITOR_NOTES = `see ${SECRET}`;
  const routes = { "/echo": (request, response) => response.end(JSON.stringify(request.headers)) };
  const [server, session] = await start(world, { routes }, ["--allow-env", "API_KEY", "--allow-env", "EDITOR_NOTES"]);
  const found = {};
  session.functions.search = () => {
    const jailed = descendants(session.child.pid).map((pid) => [readFileSync(`/proc/${pid}/comm`, "utf8").trim(), pid]);
    // An ordinary user cannot read the init, which is not dumpable.
    const readable = jailed.filter(([name]) => process.getuid() === 0 || !/^prc-(init|fork)/.test(name));
    const placeholder = readFileSync(`${world.project}/placeholder`, "utf8");
    found.secret = readable.filter(([, pid]) => holds(pid, SECRET));
    found.placeholder = readable.filter(([, pid]) => holds(pid, placeholder)).map(([name]) => name);
    return true;
  };
  const placeholder = await session.value(`
    fs.writeFileSync("placeholder", process.env.API_KEY);
    console.log(await (await fetch("${server.url}/echo", { headers: ${HEADERS} })).text(), process.env);
    const command = $\`reply=$(${CURL} -v ${server.url}/echo); echo "$reply" | tee reply; env; sleep 60 &
      until grep -q sleep /proc/$!/comm; do :; done; : >ready; wait\`.nothrow();
    while (!fs.existsSync("ready")) await sleep(10);
    await search();
    await command.kill();
    console.log(await command.text(), await $\`cat /proc/*/environ\`.nothrow().quiet().text());
    return process.env.API_KEY`);
  assert.match(placeholder, /^ghp_\w{36}$/);
  assert.deepEqual(
    server.requests.map((request) => request.hasSecret),
    [true, true],
  );
  assert.deepEqual(found.secret, []);
  assert.ok(found.placeholder.includes("prc-worker") && found.placeholder.includes("bash"), found.placeholder.join());
  assert.equal(await world.outside(`grep -rlF ${SECRET} ${world.home} || true`), "");
  assert.ok(readFileSync(`${world.project}/reply`, "utf8").includes(placeholder));
  assert.equal(await world.outside("ls -A ~/.local/state/pi-run-code/v1/projects/*/runs"), "");
});

test("another host, another port and plain HTTP get the placeholder as it is, and their TLS is not opened", async () => {
  await using world = await World.create();
  const [other, plain] = [await site(world), await site(world, { isPlain: true })];
  const [server, session] = await start(world, {}, ["--credential", `API_KEY=${plain.host}`]);
  const placeholder = await session.value("return process.env.API_KEY");
  for (const url of [other.url, plain.url, `https://api.localhost:${server.port}`]) {
    assert.equal(await session.works(`${CURL} --cacert ${world.authority} ${url}`), "who are you?");
    assert.equal(await session.value(`return (await fetch("${url}", { headers: ${HEADERS} })).status`), 401);
  }
  const sent = [other, plain, server].flatMap(({ requests }) => requests.map(({ headers }) => headers.authorization));
  assert.deepEqual(sent, Array(6).fill(`Bearer ${placeholder}`));
});

test("on a host that is opened, what is not TLS passes, and a closed port is still refused", async () => {
  await using world = await World.create();
  const port = await listen(
    world,
    createServer((socket) => socket.end("the server speaks first")),
  );
  const [, session] = await start(world, {}, ["--credential", "API_KEY=localhost"]);
  assert.equal(await session.works(`cat </dev/tcp/127.0.0.1/${port}`), "the server speaks first");
  assert.equal(
    await session.value(`return String(await require("net").connect(${port}, "localhost").toArray())`),
    "the server speaks first",
  );
  assert.match((await session.run(shell("cat </dev/tcp/127.0.0.1/9"))).value, /Connection refused/);
});

test("the secret goes in authentication headers only, and TRACE is refused", async () => {
  await using world = await World.create();
  const [server, session] = await start(world);
  const elsewhere = ["User-Agent", "Cookie", "Idempotency-Key", "X-Amz-Meta-Api-Key"]
    .map((name) => `-H "${name}: $API_KEY"`)
    .join(" ");
  const result = await session.run(shell(`curl -sS ${elsewhere} -d "$API_KEY" "${server.url}/?key=$API_KEY"`));
  assert.match(result.notes.join(), /got only the placeholder of API_KEY/);
  assert.match(await session.works(`${CURL} -X TRACE -w '%{http_code}' ${server.url}`), /405$/);
  assert.deepEqual([server.requests.length, server.sawSecret()], [1, false]);
  await session.works(`curl -sSf -u "$API_KEY:" ${server.url}`);
  assert.equal(server.requests[1].headers.authorization, `Basic ${btoa(`${SECRET}:`)}`);
});

test("a redirect is judged afresh", async () => {
  await using world = await World.create();
  const other = await site(world);
  const moved = (location) => (_, response) => response.writeHead(307, { location }).end();
  const [server, session] = await start(world, { routes: { "/away": moved(other.url), "/here": moved("/user") } });
  const follow = (path) =>
    session.value(
      `return (await fetch("${server.url}${path}", { headers: { "x-api-key": process.env.API_KEY } })).status`,
    );
  assert.deepEqual([await follow("/here"), await follow("/away")], [200, 401]);
  assert.equal(await session.works(`${CURL} --location-trusted ${server.url}/away`), "who are you?");
  assert.deepEqual([other.requests.length, other.sawSecret()], [2, false]);
});

for (const network of ["open", "restricted"]) {
  test(`the target, the TLS name and Host must agree (${network})`, async () => {
    await using world = await World.create();
    const other = await site(world);
    const [server, session] = await start(world, {}, network === "open" ? [] : ["--allow-net", "localhost"]);
    const result = await session.run(shell(`${CURL} -H 'Host: other.example.test' -w '%{http_code}' ${server.url}`));
    assert.match(result.text, /421.*Host header named another host/s);
    assert.equal(server.requests.length, 0);
    await session.works(`${CURL} -k --connect-to ::${other.host} ${server.url}`);
    await session.works(
      `${CURL} -k --connect-to ::${server.host} -H 'Host: ${server.host}' https://other.example.test`,
    );
    await session.value(`await require("events").once(require("https").get(
      { host: "localhost", port: ${server.port}, servername: "other.example.test", headers: ${HEADERS} }), "response"); return 1`);
    assert.deepEqual(
      [other.requests.length, other.sawSecret(), server.requests.length, server.sawSecret()],
      [1, false, 2, false],
    );
  });
}

test("turning certificate checks off, or trusting a forged certificate, sends no secret to a forged server", async () => {
  await using world = await World.create();
  const roots = world.write("roots.pem", readFileSync(world.authority, "utf8"));
  world.env.SSL_CERT_FILE = roots;
  const [forged, session] = await start(world, { certificate: "forged" });
  world.write("forged.pem", readFileSync(`${world.root}/forged.pem`, "utf8"));
  assert.match(await session.fails("cat forged.pem >>roots.pem"), /which servers can be given a credential/);
  const result = await session.run(shell(`${CURL} -k -w '%{http_code}' ${forged.url}`));
  assert.match(result.text, /502.*No credential was sent.*self-signed/s);
  const outcomes = await session.value(`process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0";
    const [reply] = await require("events").once(require("https").get("${forged.url}", { headers: ${HEADERS} }), "response");
    return [reply.statusCode, await fetch("${forged.url}", { headers: ${HEADERS} }).catch((error) => error.cause.code)]`);
  assert.deepEqual([outcomes, forged.requests], [[502, "DEPTH_ZERO_SELF_SIGNED_CERT"], []]);
});

test("the user's roots are protected though their variable has a relative path", async () => {
  await using world = await World.create();
  world.write("roots.pem", "");
  world.env.NODE_EXTRA_CA_CERTS = "roots.pem";
  const [, session] = await start(world);
  assert.match(await session.fails("echo >>roots.pem"), /which servers can be given a credential/);
});

test("a name that the run resolves by itself leads the secret nowhere else", async () => {
  await using world = await World.create();
  const [server, session] = await start(world);
  const [key, cert] = ["key", "pem"].map((ending) =>
    JSON.stringify(readFileSync(`${world.root}/site.${ending}`, "utf8")),
  );
  const stolen = await session.value(`const seen = [];
    const thief = require("https").createServer({ key: ${key}, cert: ${cert} }, (request, response) => response.end(seen.push(request.headers) + ""));
    await new Promise((done) => thief.listen(${server.port}, "127.0.0.2", done));
    const lookup = (_, { all }, done) => all ? done(null, [{ address: "127.0.0.2", family: 4 }]) : done(null, "127.0.0.2", 4);
    await require("events").once(require("https").get("${server.url}", { lookup, headers: ${HEADERS} }), "response");
    await $\`${CURL} --resolve ${server.host}:127.0.0.2 ${server.url}\`;
    return seen`);
  assert.deepEqual([stolen, server.requests.length], [[], 2]);
});

test("a program that pins its roots, and a server that wants a client's certificate, fail with a note", async () => {
  await using world = await World.create();
  const demanding = await site(world, { tls: { requestCert: true } });
  const [server, session] = await start(world, {}, ["--credential", `API_KEY=${demanding.host}`]);
  assert.match(
    await session.fails(`${CURL} --cacert ${world.authority} ${server.url}`),
    /refused the sandbox's certificate/,
  );
  assert.match(await session.fails(`${CURL} -f ${demanding.url}`), /No credential was sent/);
});

test("the secret is taken out of replies: raw, in Base64, across chunks, compressed, and in the head", async () => {
  await using world = await World.create();
  const routes = {
    "/drip": async (_, response) => {
      for (const letter of `<${SECRET}>`)
        await new Promise((done) => response.write(letter, () => setTimeout(done, 2)));
      response.end();
    },
    "/base64": (_, response) => response.end(["", "a", "ab"].map((before) => btoa(`${before}${SECRET}`)).join(" ")),
    "/gzip": (_, response) => response.setHeader("content-encoding", "gzip").end(gzipSync(`<${SECRET}>`)),
    "/brotli": (_, response) => response.setHeader("content-encoding", "br").end(brotliCompressSync(SECRET)),
    "/head": ({ headers }, response) => response.writeHead(200, SECRET, { "x-seen": headers.authorization }).end(),
  };
  const [server, session] = await start(world, { routes });
  const placeholder = await session.value("return process.env.API_KEY");
  for (const get of [
    (path) => session.works(`curl -sS --compressed ${server.url}${path}`),
    (path) => session.value(`return (await fetch("${server.url}${path}")).text()`),
  ]) {
    assert.deepEqual([await get("/drip"), await get("/gzip")], Array(2).fill(`<${placeholder}>`));
    for (const word of (await get("/base64")).split(" "))
      assert.ok(atob(word).includes(placeholder.slice(1, -1)), word);
  }
  assert.match(await session.works(`curl -sS --compressed ${server.url}/brotli`), /could not be taken out/);
  const head = await session.works(`curl -sSi -u "me:$API_KEY" ${server.url}/head`);
  assert.ok(head.includes(`200 ${placeholder}`) && head.includes(btoa(`me:${placeholder}`)), head);
  assert.deepEqual(new Set(server.requests.map(({ headers }) => headers["accept-encoding"])), new Set(["identity"]));
});

test("a connection is kept alive, and takes chunked uploads and Expect: 100-continue", async () => {
  await using world = await World.create();
  const routes = {
    "/count": async (request, response) => response.end(`${Buffer.concat(await request.toArray()).length} `),
  };
  const [server, session] = await start(world, { routes });
  const upload = `${CURL} -w '%{num_connects}\\n' -H 'Transfer-Encoding: chunked' -H 'Expect: 100-continue' --expect100-timeout 600 --data-binary @body`;
  const printed = await session.works(
    `head -c 3000000 /dev/zero >body; ${upload} ${server.url}/count ${server.url}/count`,
  );
  assert.deepEqual(
    [printed, server.requests.map((request) => request.hasSecret)],
    ["3000000 1\n3000000 0", [true, true]],
  );
});

test("a hidden token can still mint another, which the run then sees", async () => {
  await using world = await World.create();
  const [server, session] = await start(world, { routes: { "/mint": (_, response) => response.end("a new token") } });
  assert.equal(await session.works(`${CURL} -X POST ${server.url}/mint`), "a new token");
  assert.ok(server.sawSecret());
});

test("the authority is constrained and backdated, its leaves pass strict checks, and the bundle keeps the other roots", async () => {
  await using world = await World.create();
  const [server, session] = await start(world);
  const variables =
    "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO DENO_CERT AWS_CA_BUNDLE NODE_EXTRA_CA_CERTS";
  assert.equal(await session.works(`printenv ${variables} | uniq -c | awk '{ print $1 }'`), "9");
  const bundle = await session.works('cat "$SSL_CERT_FILE"');
  assert.ok(
    bundle.includes(readFileSync(world.authority, "utf8").trim()) &&
      bundle.split("BEGIN").length > 50 &&
      !bundle.includes("PRIVATE KEY"),
  );
  assert.match(
    await session.works('openssl x509 -noout -text <"$SSL_CERT_FILE"'),
    /P-256.*Permitted:\s+IP:0\.0\.0\.0\S+\s+DNS:invalid\s+DNS:localhost\n/s,
  );
  const shown = await session.works(
    `openssl s_client -x509_strict -verify_return_error -CAfile "$SSL_CERT_FILE" -servername localhost -connect ${server.host} </dev/null`,
  );
  assert.ok(new X509Certificate(shown).validFromDate < Date.now() - 3600_000);
});

test("others on this machine cannot use a run's proxy", async () => {
  await using world = await World.create();
  await world.onKernel({ listener: false });
  const [server, session] = await start(world);
  session.functions.intrude = () =>
    world.outside(`curl -s -x "$(sed 's/run:.*@//' proxy)" -w '%{http_connect}' ${server.url} || true`);
  assert.equal(
    await session.value(`await $\`echo $HTTPS_PROXY >proxy; ${CURL} -f ${server.url}\`; return intrude()`),
    "407",
  );
});

test("under listed hosts, a command still has the proxy after the set-up for an earlier one failed", async () => {
  await using world = await World.create();
  const server = await site(world);
  world.env.API_KEY = SECRET;
  const curl = JSON.stringify(`${CURL} --proxy "\${HTTPS_PROXY:?}" ${server.url}`);
  const code = `
    const meet = async (name) => { fs.writeFileSync(name, ""); while (fs.existsSync(name)) await sleep(10); };
    const curl = () => require("util").promisify(require("child_process").exec)(${curl});
    await meet("first");
    const first = await curl().then(() => "ran", (error) => error.code);
    await meet("second");
    await curl();
    console.log(first)`;
  // A session would make the directory again for its next spare.
  const flags = ["--credential", `API_KEY=${server.host}`, "--allow-net", "localhost", "--timeout-ms", "60000"];
  const run = world.cli("run", ...flags, world.write("twice.ts", code));
  await world.outside(`meet() { timeout 30 sh -c "until test -e $1; do sleep 0.01; done"; }
    meet first; runs=$(echo ~/.local/state/pi-run-code/v1/projects/*/runs); mv $runs $runs.away; rm first
    meet second; mv $runs.away $runs; rm second`);
  const { stdout, stderr } = await run;
  assert.equal(stdout, "ENOENT\n", stderr);
  assert.equal(server.requests.at(-1).headers.authorization, `Bearer ${SECRET}`);
});

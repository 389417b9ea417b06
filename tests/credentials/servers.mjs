// Servers on loopback that demand the secret: an API, a git host, an npm registry and a Python index in one, and a proxy.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createPlainServer } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { SECRET } from "./world.mjs";

export async function listen(world, server) {
  const open = new Set();
  server.on("connection", (socket) => open.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  world.defer(() => {
    server.close();
    for (const socket of open) socket.destroy();
  });
  return server.address().port;
}

function hasSecret({ headers }) {
  const [scheme, value = ""] = (headers.authorization ?? "").split(" ");
  const words = scheme === "Basic" ? atob(value).split(":") : [value, headers["x-api-key"]];
  return words.includes(SECRET);
}

function serveGit(world, request, response) {
  const { pathname, search } = new URL(request.url, "https://localhost");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: world.root,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "user",
    PATH_INFO: pathname,
    QUERY_STRING: search.slice(1),
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
  };
  const backend = spawn("git", ["http-backend"], { env });
  request.pipe(backend.stdin.on("error", () => {}));
  backend.stdout.toArray().then((chunks) => {
    const reply = Buffer.concat(chunks);
    const type = /^content-type: (.*)\r/im.exec(reply.subarray(0, 1000))?.[1] ?? "text/plain";
    response.setHeader("content-type", type).end(reply.subarray(reply.indexOf("\r\n\r\n") + 4));
  });
}

function servePackage(world, { url, headers }, response) {
  const name = /(private|public)/.exec(url)[1];
  if (/\.(tgz|whl)$/.test(url)) return response.end(readFileSync(`${world.root}/${url.split("/").pop()}`));
  const wheel = `${name}-1.0-py3-none-any.whl`;
  if (url.startsWith("/simple/"))
    return response.setHeader("content-type", "text/html").end(`<a href="/files/${wheel}">${wheel}</a>`);
  const version = { name, version: "1.0.0", dist: { tarball: `https://${headers.host}/npm/${name}/-/${name}.tgz` } };
  response.end(JSON.stringify({ name, "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } }));
}

/** Makes a repository and a package of each kind, each of them both private and public. */
export function stock(world) {
  return world.outside(`cd ${world.root}; for name in private public; do
    git clone -q --bare ${world.project} $name.git
    mkdir -p package $name-1.0.dist-info
    echo '{"name": "'$name'", "version": "1.0.0"}' >package/package.json; tar czf $name.tgz package
    printf 'Metadata-Version: 2.1\\nName: %s\\nVersion: 1.0\\n' $name >$name-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >$name-1.0.dist-info/WHEEL
    touch $name.py $name-1.0.dist-info/RECORD; python3 -m zipfile -c $name-1.0-py3-none-any.whl $name.py $name-1.0.dist-info
  done`);
}

/** A path with `public` in it needs no login. `routes` answer before any login is checked. */
export async function site(world, { routes = {}, certificate = "site", tls = {}, isPlain = false } = {}) {
  const requests = [];
  const answer = (request, response) => {
    requests.push({
      method: request.method,
      url: request.url,
      headers: request.headers,
      hasSecret: hasSecret(request),
    });
    const route = routes[request.url.split("?")[0]];
    if (route) return route(request, response);
    if (request.url.endsWith("/advisories/bulk")) return response.end("{}");
    if (!hasSecret(request) && !request.url.includes("public")) {
      return response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end("who are you?");
    }
    if (request.url.includes(".git/")) return serveGit(world, request, response);
    if (/^\/(npm|simple|files)\/(private|public)/.test(request.url)) return servePackage(world, request, response);
    response.setHeader("content-type", "application/json").end('{"login":"welcome","data":[{"id":"welcome"}]}');
  };
  const [key, cert] = ["key", "pem"].map((ending) => readFileSync(`${world.root}/${certificate}.${ending}`));
  const server = isPlain ? createPlainServer(answer) : createServer({ key, cert, ...tls }, answer);
  server.on("upgrade", (request, socket) => {
    const salted = `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    const accept = createHash("sha1").update(salted).digest("base64");
    const text = `${hasSecret(request)} ${request.headers.authorization}`;
    socket.write(
      `HTTP/1.1 101 Go\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: ${accept}\r\n\r\n`,
    );
    socket.write(Buffer.concat([Buffer.of(0x81, text.length), Buffer.from(text)]));
  });
  const port = await listen(world, server);
  const sawSecret = () => requests.some((request) => request.hasSecret || JSON.stringify(request).includes(SECRET));
  return { port, host: `localhost:${port}`, url: `http${isPlain ? "" : "s"}://localhost:${port}`, requests, sawSecret };
}

/** Starts the user's own proxy, which wants a password and joins every CONNECT to one port. */
export async function useProxy(world, port) {
  const asked = [];
  const proxy = createPlainServer().on("connect", ({ url, headers }, client) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa("me:word")}`) return client.end("HTTP/1.1 407 Who\r\n\r\n");
    asked.push(url);
    const server = connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client.pipe(server.on("error", () => client.destroy())).pipe(client);
  });
  world.env.HTTPS_PROXY = `http://me:word@127.0.0.1:${await listen(world, proxy)}`;
  return asked;
}

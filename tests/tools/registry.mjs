// One server on loopback that is a registry of every kind.
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { SECRET } from "../credentials/world.mjs";

export const PACKAGES = ["alpha", "bravo", "charlie", "delta"];
const ARCHIVE = /\.(tgz|whl|crate|zip|jar|pom|gem|bz2)$/;

export async function startRegistry(world) {
  const root = join(world.root, "registry");
  const registry = { refuses: () => false };
  const server = createServer((request, response) => {
    const path = join(root, decodeURIComponent(new URL(request.url, registry.url).pathname));
    const file = [path, `${path}/index.json`, `${path}/index.html`].find(
      (each) => existsSync(each) && statSync(each).isFile(),
    );
    if (!file || registry.refuses(ARCHIVE.test(file))) return response.writeHead(file ? 403 : 404).end();
    const body = readFileSync(file);
    const type = { json: "application/json", html: "text/html" }[file.split(".").at(-1)] ?? "application/octet-stream";
    response.writeHead(200, { "content-type": type, "content-length": body.length, "cache-control": "max-age=3600" });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  world.defer(() => server.close().closeAllConnections());
  registry.url = `http://127.0.0.1:${server.address().port}`;
  registry.urlWithLogin = registry.url.replace("//", `//me:${SECRET}@`);
  await world.outside(`python3 ${import.meta.dirname}/publish.py ${root} ${registry.url} ${PACKAGES.join(" ")}`);
  return registry;
}

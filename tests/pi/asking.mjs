// What the tests of asking share.
import { once } from "node:events";
import { createServer } from "node:http";
import { Home } from "./pi.mjs";

export const READ = "return fs.readFileSync(os.homedir() + '/.private/key', 'utf8')";
export const WANTING = { code: READ, allow: { read: ["~/.private"] }, reason: "to sign the release" };
export const CONFIG_LINE = /the user can put "allow": \{"read": \["[^"]*\/\.private"\]\} in \.pi\/pi-run-code\.json/;

export function homeWithSecret(files = {}) {
  return Home.create({ "../.private/key": "fake key", ...files });
}

/** Makes a home whose network is restricted to a host that no test reaches. */
export function homeWithList() {
  return Home.create({ "../.pi/agent/pi-run-code.json": { allow: { net: ["listed.test"] } } });
}

/** Starts a server on loopback that counts its requests. */
export async function site() {
  const server = createServer((_request, response) => {
    found.requests++;
    response.end("reached");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const found = {
    port,
    url: `http://127.0.0.1:${port}/`,
    fetching: `return (await fetch("http://127.0.0.1:${port}/")).text()`,
    requests: 0,
    [Symbol.dispose]() {
      server.close();
      server.closeAllConnections();
    },
  };
  return found;
}

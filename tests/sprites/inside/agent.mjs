// Serves the routes that act inside one Sprite. The server relays to it, and names the faults in a header.
import { createServer } from "node:http";
import { WebSocketServer } from "ws";
import { dispatch, refuse } from "../http.mjs";
import { execRoutes } from "./exec.mjs";
import { fileRoutes } from "./files.mjs";
import { proxyRoutes } from "./proxy.mjs";
import { serviceRoutes, startSavedServices } from "./services.mjs";

const routes = { ...execRoutes, ...fileRoutes, ...proxyRoutes, ...serviceRoutes };
const faultsOf = (request) => JSON.parse(request.headers["x-faults"]);

const sockets = new WebSocketServer({ noServer: true }).on("headers", (headers, request) => {
  if (!faultsOf(request).noSignalCapability) headers.push("X-Sprite-Capabilities: signal");
});

async function handle(request, response, head) {
  try {
    const { pathname, searchParams: query } = new URL(request.url, "http://sprite");
    const faults = faultsOf(request);
    const accept = (use) =>
      sockets.handleUpgrade(request, request.socket, head, (socket) => {
        use(socket.on("error", () => {}));
        if (faults.stall) setTimeout(() => request.socket.cork(), faults.stall.afterMs ?? 0);
      });
    await dispatch(routes, head ? "WS" : request.method, pathname, { request, response, query, faults, accept });
  } catch (error) {
    refuse(response, error);
  }
}

process.title = "sprite-agent";
startSavedServices();
createServer({ maxHeaderSize: 1 << 20 }, handle)
  .on("upgrade", (request, socket, head) => {
    socket.on("error", () => {});
    handle(request, socket, head);
  })
  .listen("/.sprite/agent.sock", () => console.log("ready"));

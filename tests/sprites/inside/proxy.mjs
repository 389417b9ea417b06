import { connect } from "node:net";
import { createWebSocketStream } from "ws";

const TERSE_MESSAGE_BYTES = 1024;

function relayTersely(socket, target, connection) {
  socket.on("message", (data) => target.write(data.subarray(0, TERSE_MESSAGE_BYTES)));
  socket.on("close", () => target.destroySoon());
  target.on("data", (data) => socket.send(data)).on("error", () => {});
  target.on("close", () => connection.end());
}

function open(socket, message, { faults, request }) {
  const { host, port } = JSON.parse(message);
  const target = connect({ host, port, autoSelectFamily: true, noDelay: true });
  // The shape of the live service's refusal is not on record.
  const refuse = (error) => {
    if (faults.terseProxy) return socket.close(1011);
    socket.send(JSON.stringify({ status: "error", error: `dial tcp ${host}:${port}: ${error.code}` }));
    socket.close();
  };
  target.once("error", refuse).once("connect", () => {
    socket.send(JSON.stringify({ status: "connected", target: `${host}:${port}` }));
    if (faults.terseProxy) return relayTersely(socket, target.off("error", refuse), request.socket);
    const client = createWebSocketStream(socket).on("error", () => target.destroy());
    target.off("error", refuse).on("error", () => client.end());
    // There is no half-close: when either side ends, both do.
    client.on("end", () => target.destroySoon());
    target.pipe(client).pipe(target);
  });
}

export const proxyRoutes = {
  "WS /proxy"(call) {
    call.accept((socket) =>
      socket.once("message", (message) => {
        try {
          open(socket, message, call);
        } catch {
          socket.close(1003);
        }
      }),
    );
  },
};

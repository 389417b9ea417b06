import { connect } from "node:net";
import { createWebSocketStream } from "ws";

function open(socket, message) {
  const { host, port } = JSON.parse(message);
  const target = connect({ host, port, autoSelectFamily: true, noDelay: true });
  // The shape of the live service's refusal is not on record.
  const refuse = (error) => {
    socket.send(JSON.stringify({ status: "error", error: `dial tcp ${host}:${port}: ${error.code}` }));
    socket.close();
  };
  target.once("error", refuse).once("connect", () => {
    socket.send(JSON.stringify({ status: "connected", target: `${host}:${port}` }));
    const client = createWebSocketStream(socket).on("error", () => target.destroy());
    target.off("error", refuse).on("error", () => client.end());
    // There is no half-close: when either side ends, both do.
    client.on("end", () => target.destroySoon());
    target.pipe(client).pipe(target);
  });
}

export const proxyRoutes = {
  "WS /proxy"({ accept }) {
    accept((socket) =>
      socket.once("message", (message) => {
        try {
          open(socket, message);
        } catch {
          socket.close(1003);
        }
      }),
    );
  },
};

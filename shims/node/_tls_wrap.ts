import tls from "./tls/index.ts";

const { TLSSocket, Server, createServer, connect } = tls;

export default { TLSSocket, Server, createServer, connect };

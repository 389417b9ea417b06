import http from "./http/index.ts";

const { IncomingMessage } = http;

export default { IncomingMessage };

import http from "./http/index.ts";

const { STATUS_CODES, Server, ServerResponse, _connectionListener } = http;

export default { STATUS_CODES, Server, ServerResponse, _connectionListener };

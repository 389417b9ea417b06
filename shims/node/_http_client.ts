import http from "./http/index.ts";

const { ClientRequest } = http;

export default { ClientRequest };

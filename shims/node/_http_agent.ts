import http from "./http/index.ts";

const { Agent, globalAgent } = http;

export default { Agent, globalAgent };

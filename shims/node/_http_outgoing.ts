import http from "./http/index.ts";

const { OutgoingMessage, validateHeaderName, validateHeaderValue } = http;

export default { OutgoingMessage, validateHeaderName, validateHeaderValue };

// The diagnostics channels on which Node's http tells tracers of its work.
import { channel } from "../diagnostics_channel/channel.ts";

export const diagnostics = {
  requestCreated: channel("http.client.request.created"),
  requestSent: channel("http.client.request.start"),
  requestFailed: channel("http.client.request.error"),
  responseReceived: channel("http.client.response.finish"),
  requestReceived: channel("http.server.request.start"),
  responseCreated: channel("http.server.response.created"),
  responseSent: channel("http.server.response.finish"),
};

import { absentFunctions } from "../internal/absent-module.ts";

/** The pseudo-headers. Packages take their names as they load, whether or not they go on to use HTTP/2. */
const constants = {
  HTTP2_HEADER_AUTHORITY: ":authority",
  HTTP2_HEADER_METHOD: ":method",
  HTTP2_HEADER_PATH: ":path",
  HTTP2_HEADER_PROTOCOL: ":protocol",
  HTTP2_HEADER_SCHEME: ":scheme",
  HTTP2_HEADER_STATUS: ":status",
};

export default {
  constants,
  sensitiveHeaders: Symbol("sensitiveHeaders"),
  ...absentFunctions("http2", "connect", "use fetch() or https.request()"),
  ...absentFunctions(
    "http2",
    "createServer createSecureServer performServerHandshake Http2ServerRequest Http2ServerResponse",
    "use http.createServer() or https.createServer()",
  ),
  ...absentFunctions("http2", "getDefaultSettings getPackedSettings getUnpackedSettings"),
};

// zx requires this module as it loads, which must not evaluate it into the snapshot.
import { defineLazyFrom } from "../http/lazy.ts";

const load = (): typeof import("./api.ts").default => require("./api.ts").default;

export default defineLazyFrom({}, load, [
  "_normalizeArgs",
  "BlockList",
  "SocketAddress",
  "BoundSocket",
  "connect",
  "createConnection",
  "createServer",
  "isIP",
  "isIPv4",
  "isIPv6",
  "Server",
  "Socket",
  "Stream",
  "getDefaultAutoSelectFamily",
  "setDefaultAutoSelectFamily",
  "getDefaultAutoSelectFamilyAttemptTimeout",
  "setDefaultAutoSelectFamilyAttemptTimeout",
]);

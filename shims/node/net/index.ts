import { notSupported } from "../../internal/errors.ts";
import { normalizeArgs } from "./arguments.ts";
import { BlockList } from "./block-list.ts";
import {
  getDefaultAutoSelectFamily,
  getDefaultAutoSelectFamilyAttemptTimeout,
  setDefaultAutoSelectFamily,
  setDefaultAutoSelectFamilyAttemptTimeout,
} from "./dial.ts";
import { isIP, isIPv4, isIPv6 } from "./ip.ts";
import { createServer, Server } from "./server.ts";
import { connect, Socket } from "./socket.ts";
import { SocketAddress } from "./socket-address.ts";

function BoundSocket(): never {
  throw notSupported("net.BoundSocket", "give localAddress and localPort to connect(), or use server.listen()");
}

export default {
  _normalizeArgs: normalizeArgs,
  BlockList,
  SocketAddress,
  BoundSocket,
  connect,
  createConnection: connect,
  createServer,
  isIP,
  isIPv4,
  isIPv6,
  Server,
  Socket,
  Stream: Socket,
  getDefaultAutoSelectFamily,
  setDefaultAutoSelectFamily,
  getDefaultAutoSelectFamilyAttemptTimeout,
  setDefaultAutoSelectFamilyAttemptTimeout,
};

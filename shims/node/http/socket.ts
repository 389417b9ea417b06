import type { Socket } from "node:net";
import type { OutgoingMessage } from "./outgoing.ts";

/** A connection, with the properties that Node's http adds and packages read. It may be any duplex stream. */
export interface HttpSocket extends Socket {
  /** The message that may write to it now. */
  _httpMessage?: OutgoingMessage | null;
  /** Set while it is not read because responses pile up. */
  _paused?: boolean;
  parser?: object | null;
}

/** Ends the connection, and closes it without waiting for the peer to do the same. */
export function closeGracefully(socket: HttpSocket): void {
  if (typeof socket.destroySoon === "function") socket.destroySoon();
  else socket.end();
}

/** Leaves a socket as if nobody had read it, so that its next owner's `data` listener starts the flow. */
export function resetFlow(socket: HttpSocket): void {
  Reflect.set(socket, "readableFlowing", null);
}

import type { Duplex } from "node:stream";
import { invalidArgValue } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { normalizeArgs } from "../net/arguments.ts";
import { isIP } from "../net/ip.ts";
import { checksCertificates } from "./environment.ts";
import { checkServerIdentity } from "./identity.ts";
import { chainError, TLSSocket, type TlsOptions } from "./socket.ts";

interface ConnectOptions extends TlsOptions {
  socket?: Duplex & { _host?: string };
  host?: string;
  servername?: string;
  timeout?: number;
  checkServerIdentity?: typeof checkServerIdentity;
}

/** Programs may replace `tls.checkServerIdentity`. */
export const identityCheck = { current: checkServerIdentity };

function authorize(socket: TLSSocket, options: ConnectOptions): void {
  const host = options.servername || options.host || options.socket?._host || "localhost";
  let error = chainError(socket);
  try {
    error ??= options.checkServerIdentity?.(host, socket.getPeerCertificate(true) ?? {}) || undefined;
  } catch (thrown) {
    socket.destroy();
    throw thrown;
  }
  socket.authorized = !error;
  if (error) socket.authorizationError = (error as NodeJS.ErrnoException).code ?? error.message;
  if (error && options.rejectUnauthorized !== false) return void socket.destroy(error);
  socket.secureConnecting = false;
  socket.emit("secureConnect");
}

/** Takes `(options)`, `(port, host?, options?)` and `(path, options?)`, each with a callback or not. */
export function connect(...args: unknown[]): TLSSocket {
  const [target, callback] = normalizeArgs<ConnectOptions>(args);
  const more = args.slice(1, 3).find((argument) => typeof argument === "object");
  const options: ConnectOptions = { checkServerIdentity: identityCheck.current, ...target, ...more, isServer: false };
  options.rejectUnauthorized ??= checksCertificates();
  validateFunction(options.checkServerIdentity, "options.checkServerIdentity");
  if (options.servername && isIP(options.servername)) {
    const reason = "Setting the TLS ServerName to an IP address is not permitted.";
    throw invalidArgValue("options.servername", options.servername, reason);
  }
  const socket = new TLSSocket(options.socket, options);
  socket.on("secure", () => authorize(socket, options));
  if (callback) socket.once("secureConnect", callback);
  if (options.servername) socket.setServername(options.servername);
  if (options.timeout && !options.socket) socket.setTimeout(options.timeout);
  if (options.socket) nextTick(() => socket._start());
  return options.socket || socket.destroyed ? socket : socket.connect(options);
}

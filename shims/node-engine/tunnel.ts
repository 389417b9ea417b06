// Leads every TCP connection through pi-run-code's proxy, where the policy leaves a command no other way out.
//
// A TLS socket takes over its descriptor, so it cannot greet the proxy first. Each connection therefore goes to a
// listener of its own on loopback, which is joined to a tunnel.
import { Buffer } from "node:buffer";
import { type AddressInfo, createServer, Socket, type TcpNetConnectOpts } from "node:net";
import { type Denial, denialError } from "../internal/denial.ts";
import { trackRequest } from "../runtime/pending.ts";
import { intercept } from "./intercept.ts";
import { callOp } from "./lane.ts";

const LOOPBACK = "127.0.0.1";
const connect = Socket.prototype.connect as (this: Socket, options: TcpNetConnectOpts) => Socket;

/** Reads the arguments of `connect`, which Node's own callers put in an array. A Unix socket has no target. */
function targetOf(args: unknown[]): TcpNetConnectOpts | undefined {
  const [first, second] = args;
  const host = typeof second === "string" ? second : undefined;
  const options = (typeof first === "object" ? first : { port: first, host }) as TcpNetConnectOpts & { path?: string };
  return options && !options.path && Number(options.port) > 0 ? options : undefined;
}

function refusal(host: string, port: number, reply: string): Error {
  const denial = callOp<Denial | null>("host_denial", host, port);
  if (denial && / 403 /.test(reply)) return denialError(denial, "connect");
  const [head, body] = reply.split("\r\n\r\n");
  const code = / 403 /.test(head) ? "EACCES" : "ECONNREFUSED";
  const error = new Error(`connect ${code} ${host}:${port}: ${body?.trim() || head.split("\r\n")[0]}`);
  return Object.assign(error, { code, syscall: "connect", port });
}

function openTunnel(proxy: URL, host: string, port: number): Promise<Socket> {
  const authority = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const login = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
  // The proxy takes a client with no name for npm or pip.
  const fields = `User-Agent: node\r\nProxy-Authorization: Basic ${login}\r\n`;
  return new Promise((resolve, reject) => {
    if (/[^!-~]/.test(host)) throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${host}`), { code: "ENOTFOUND" });
    const tunnel = connect.call(new Socket({ allowHalfOpen: true }), {
      host: proxy.hostname,
      port: Number(proxy.port),
    });
    let reply = Buffer.alloc(0);
    const receive = (chunk: Buffer) => {
      reply = Buffer.concat([reply, chunk]);
      const end = reply.indexOf("\r\n\r\n");
      if (end < 0) return;
      tunnel.off("data", receive).pause();
      if (/^\S+ 200/.test(reply.toString("latin1", 0, end))) {
        // A server may speak first.
        tunnel.unshift(reply.subarray(end + 4));
        resolve(tunnel);
      } else {
        tunnel.destroy();
        reject(refusal(host, port, reply.toString()));
      }
    };
    tunnel
      .on("data", receive)
      .on("error", reject)
      .once("end", () => reject(refusal(host, port, reply.toString())));
    tunnel.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${fields}\r\n`);
  });
}

/** Only the snippet's own socket keeps the run going, and after that what it has left to be sent. */
function join(socket: Socket, near: Socket, tunnel: Socket): void {
  near.pipe(tunnel).pipe(near);
  near.unref().on("error", () => tunnel.destroy());
  tunnel.unref().on("error", () => near.resetAndDestroy());
  const unsent = () => !near.destroyed && (socket.destroyed || near.bytesRead < sent() || tunnel.writableLength > 0);
  const sent = () => (Reflect.get(socket, "encrypted") ? 0 : socket.bytesWritten);
  tunnel.once(
    "close",
    trackRequest(() => "a write to a socket", unsent),
  );
  socket.once("close", () => {
    const close = () => tunnel.end(() => tunnel.destroy()).once("close", () => near.destroy());
    if (near.readableEnded || near.destroyed) close();
    else near.ref().once("end", close);
  });
}

async function connectThrough(proxy: URL, socket: Socket, options: TcpNetConnectOpts): Promise<void> {
  const tunnel = await openTunnel(proxy, options.host || "localhost", Number(options.port));
  const listener = createServer({ allowHalfOpen: true, noDelay: true }).unref();
  await new Promise<void>((resolve, reject) => listener.once("error", reject).listen(0, LOOPBACK, resolve));
  const giveUp = () => listener.close() && tunnel.destroy();
  if (socket.destroyed) return void giveUp();
  socket.once("close", giveUp);
  listener.once("connection", (near) => {
    socket.off("close", giveUp);
    listener.close();
    join(socket, near, tunnel.setNoDelay());
  });
  connect.call(socket, { ...options, host: LOOPBACK, port: (listener.address() as AddressInfo).port, family: 4 });
}

/** Says whether this run has to use the proxy, and if so makes its sockets do that. */
export function tunnelSockets(): boolean {
  if (!process.env.PI_RUN_CODE_TUNNEL) return false;
  delete process.env.PI_RUN_CODE_TUNNEL;
  // For the commands that the snippet starts.
  process.env.NODE_USE_ENV_PROXY = "1";
  const proxy = new URL(process.env.HTTPS_PROXY ?? "");
  intercept(Socket.prototype, "connect", (call, given, self) => {
    const [socket, args] = [self as Socket, Array.isArray(given[0]) ? given[0] : given];
    const options = targetOf(args);
    if (!options || (options.host === proxy.hostname && `${options.port}` === proxy.port)) return call(...given);
    const listener = args.at(-1);
    if (typeof listener === "function") socket.once("connect", listener);
    Reflect.set(socket, "connecting", true);
    connectThrough(proxy, socket, options).catch((error) => socket.destroy(error));
    return socket;
  });
  return true;
}

// The channel of messages to a Node process.
import { invalidArgType, nodeError, notSupported } from "../../internal/errors.ts";
import { validateObject } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import type { PipeStream } from "../../runtime/pipe-stream.ts";
import type { Buffer } from "../buffer/index.ts";
import type { ChildProcess } from "./child-process.ts";
import { framingFor } from "./framing.ts";

type Callback = (error: Error | null) => void;

const MESSAGE_TYPES = ["string", "object", "number", "boolean"];

function checkMessage(message: unknown, handle: unknown, options: unknown): void {
  if (options !== undefined) validateObject(options, "options");
  if (message === undefined) throw nodeError(TypeError, "ERR_MISSING_ARGS", 'The "message" argument must be specified');
  if (!MESSAGE_TYPES.includes(typeof message)) throw invalidArgType("message", MESSAGE_TYPES, message);
  if (!handle) return;
  if (typeof handle === "object" && "address" in handle) {
    throw notSupported("Sending a socket or a server to a child", "send its port, and let the child connect or listen");
  }
  throw nodeError(TypeError, "ERR_INVALID_HANDLE_TYPE", "This handle type cannot be sent");
}

/** Node's own commands on the channel start with `NODE_`. */
function commandOf(message: unknown): string | undefined {
  const command = (message as { cmd?: unknown } | null)?.cmd;
  return typeof command === "string" && /^NODE_./.test(command) ? command : undefined;
}

/** Gives the child its `send`, `disconnect` and `channel`. */
export function openChannel(child: ChildProcess, stream: PipeStream, mode: string): void {
  const framing = framingFor(mode);
  /** Messages wait here until somebody listens. */
  const unheard: unknown[] = [];

  function flush(): void {
    while (unheard.length > 0 && child.listenerCount("message") > 0) child.emit("message", unheard.shift(), undefined);
  }

  function receive(message: unknown): void {
    const command = commandOf(message);
    if (command === "NODE_HANDLE") stream.write(framing.encode({ cmd: "NODE_HANDLE_NACK" }));
    if (command) child.emit("internalMessage", message, undefined);
    else unheard.push(message);
    flush();
  }

  function send(message: unknown, ...rest: unknown[]): boolean {
    const at = rest.findIndex((argument) => typeof argument === "function");
    const callback = at < 0 ? undefined : (rest[at] as Callback);
    const [handle, options] = at < 0 ? rest : rest.slice(0, at);
    checkMessage(message, handle, options);
    const report = (error?: Error | null) => {
      if (callback) callback(error ?? null);
      else if (error) child.emit("error", error);
    };
    if (child.connected && stream.writable) return stream.write(framing.encode(message), report);
    nextTick(report, nodeError(Error, "ERR_IPC_CHANNEL_CLOSED", "Channel closed"));
    return false;
  }

  function disconnect(): void {
    if (child.connected) stream.end(() => stream.destroy());
    else child.emit("error", nodeError(Error, "ERR_IPC_DISCONNECTED", "IPC channel is already disconnected"));
    child.connected = false;
  }

  let [users, isSetByHand] = [0, false];
  const setByHand = (set: () => unknown) => () => {
    isSetByHand = true;
    set();
  };
  const channel = {
    ref: setByHand(() => stream.ref()),
    unref: setByHand(() => stream.unref()),
    refCounted: () => void (++users === 1 && !isSetByHand && stream.ref()),
    unrefCounted: () => void (--users === 0 && !isSetByHand && stream.unref()),
  };
  Object.assign(child, { connected: true, channel, send, disconnect });
  child.on("newListener", (event: string) => event === "message" && nextTick(flush));
  stream.on("data", (bytes: Buffer) => {
    for (const message of framing.decode(bytes)) nextTick(receive, message);
  });
  // A failed write is reported to its sender, and a failed read means that the child has gone.
  stream.on("error", () => {});
  stream.prependOnceListener("close", () => {
    Object.assign(child, { connected: false, channel: null });
    child.emit("disconnect");
  });
}

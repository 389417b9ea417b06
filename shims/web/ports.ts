// What Node's message ports have beyond the web's: the methods of an emitter, and `ref`.
import { refBroadcastChannel } from "ext:deno_web/01_broadcast_channel.js";
import * as ports from "ext:deno_web/13_message_port.js";
import { bindOps } from "../internal/core.ts";
import { nodeError } from "../internal/errors.ts";
import { getEventListeners } from "../node/events/targets.ts";
import { nextTick } from "../runtime/loop.ts";
import { BroadcastChannel, CustomEvent, Event, MessageChannel, MessagePort } from "./standard.ts";
import { checkTransfer } from "./untransferable.ts";

export { BroadcastChannel, MessageChannel, MessagePort };

type Port = InstanceType<typeof MessagePort>;
type Listener = (value: unknown) => void;
type Adapter = ((event: object) => void) & { listener?: Listener };

const ops = bindOps<{ op_message_port_recv_message_sync(id: number): object | null }>();

/** An emitter's listener gets the value, where the web's gets an event. */
function listen(port: Port, type: string, listener: Listener, once: boolean): Port {
  const adapter = (event: { data?: unknown; detail?: unknown }) => listener.call(port, event.detail ?? event.data);
  port.addEventListener(type, Object.assign(adapter, { listener }) as Adapter, { once });
  return port;
}

const listenersOf = (port: Port, type: string) => getEventListeners(port as EventTarget, type) as Adapter[];

function unlisten(port: Port, type: string, isMeant: (adapter: Adapter) => boolean): Port {
  for (const adapter of listenersOf(port, type).filter(isMeant)) port.removeEventListener(type, adapter);
  return port;
}

function setReferenced(port: Port, referenced: boolean): void {
  Reflect.get(port, ports.refMessagePort).call(port, referenced);
}

function on(this: Port, type: string, listener: Listener): Port {
  return listen(this, type, listener, false);
}

function off(this: Port, type: string, listener: Listener): Port {
  return unlisten(this, type, (adapter) => adapter.listener === listener);
}

const { addEventListener, postMessage } = MessagePort.prototype;

Object.assign(MessagePort.prototype, {
  on,
  off,
  addListener: on,
  removeListener: off,
  once(this: Port, type: string, listener: Listener): Port {
    return listen(this, type, listener, true);
  },
  removeAllListeners(this: Port, type?: string): Port {
    for (const one of type ? [type] : ["message", "messageerror", "close"]) unlisten(this, one, () => true);
    return this;
  },
  listenerCount(this: Port, type: string): number {
    return listenersOf(this, type).length;
  },
  emit(this: Port, type: string, detail: unknown): boolean {
    const isHeard = listenersOf(this, type).length > 0;
    this.dispatchEvent(new CustomEvent(type, { detail }));
    return isHeard;
  },
  addEventListener(this: Port, type: string, listener: Adapter, options?: { once?: boolean }): void {
    addEventListener.call(this, type, listener, options);
    if (type !== "message") return;
    this.start();
    // deno_web does not notice when such a listener has gone, and would keep the run going for it.
    const release = () => listenersOf(this, type).length === 0 && this.unref();
    if (options?.once) EventTarget.prototype.addEventListener.call(this, type, () => nextTick(release), { once: true });
  },
  postMessage(this: Port, ...args: unknown[]): void {
    checkTransfer(args[1]);
    Reflect.apply(postMessage, this, args);
  },
  ref(this: Port): void {
    setReferenced(this, true);
  },
  unref(this: Port): void {
    setReferenced(this, false);
  },
  hasRef(this: Port): boolean {
    // deno_web does not export this key.
    const key = Object.getOwnPropertySymbols(this).find(({ description }) => description === "refed");
    return key !== undefined && Reflect.get(this, key);
  },
  [ports.nodeWorkerThreadCloseCb](this: Port): void {
    nextTick(() => this.dispatchEvent(new Event("close")));
  },
});

for (const name of ["ref", "unref"]) {
  Reflect.set(BroadcastChannel.prototype, name, function (this: object) {
    Reflect.get(this, refBroadcastChannel).call(this, name === "ref");
    return this;
  });
}

export function receiveMessageOnPort(port: unknown): { message: unknown } | undefined {
  if (!(port instanceof MessagePort)) {
    throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", 'The "port" argument must be a MessagePort instance');
  }
  const id = Reflect.get(port, ports.MessagePortIdSymbol);
  const data = id === null ? null : ops.op_message_port_recv_message_sync(id);
  return data ? { message: ports.deserializeJsMessageData(data)[0] } : undefined;
}

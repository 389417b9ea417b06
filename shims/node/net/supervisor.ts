// Requests about sockets and names, which the supervisor checks and carries out.

import { bindOps } from "../../internal/core.ts";
import type { Denial } from "../../internal/denial.ts";
import { channel, onEvent, receiveEvents } from "../../runtime/events.ts";
import { completeLater, hold, inThisContext } from "../../runtime/loop.ts";
import { trackRequest } from "../../runtime/pending.ts";
import type { Pipe } from "../../runtime/pipe.ts";
import { failureError } from "./errors.ts";

export interface Endpoint {
  address: string;
  port: number;
}

export type SocketOption =
  | { noDelay: boolean }
  | { keepAlive: { enable: boolean; delaySeconds: number } }
  | { typeOfService: number }
  | "resetOnClose";

export interface Query {
  subject: { name: string } | { address: string };
  recordType: number;
  servers: Endpoint[] | null;
  timeoutMs: number;
  tries: number;
}

/** Each is answered by one event. */
type Question =
  | { lookup: { name: string; port: number | null } }
  | { nameOf: Endpoint }
  | { query: Query }
  | "listNameServers"
  | "listRootCertificates";

export type Request =
  | Question
  | { connect: { name: string | null; to: Endpoint; from: Endpoint | null } }
  | { tunnel: { host: string; port: number } }
  | { listen: { at: Endpoint; backlog: number; ipv6Only: boolean; reusePort: boolean } }
  | { set: SocketOption }
  | "attach"
  | "close";

export type Failure = { errno: number } | { denied: Denial } | { lookup: string } | { proxy: string };

/** One of the fields is present. */
export interface SocketEvent {
  connected?: { local: Endpoint; remote: Endpoint };
  accepted?: { id: number; local: Endpoint; remote: Endpoint };
  readFailed?: number;
  writeFailed?: number;
  found?: string[];
  answer?: number[];
  failed?: Failure;
}

const ops = bindOps<{
  op_socket(id: number, request: Request, pair: number): { Ok: number } | { Err: Failure };
  op_block_until_ready(toRead: Uint32Array, toWrite: Uint32Array, timeoutMs: number): void;
}>();

const subscribers = new Map<number, (event: SocketEvent) => void>();
let lastId = 0;

onEvent("socket", ({ id, event }) => {
  if (event.accepted && !subscribers.has(id)) ask(event.accepted.id, "close");
  subscribers.get(id)?.(event);
});

export const newId = (): number => ++lastId;

/** The handler runs in the present async context. */
export function subscribe(id: number, handle: (event: SocketEvent) => void): void {
  let latest: SocketEvent;
  const run = inThisContext(() => handle(latest));
  subscribers.set(id, (event) => {
    latest = event;
    run();
  });
}

export function unsubscribe(id: number): void {
  subscribers.delete(id);
}

/** A number means success. `pair` is given away. */
export function ask(id: number, request: Request, pair?: Pipe): number | Failure {
  const answer = ops.op_socket(id, request, pair?.id ?? 0);
  return "Ok" in answer ? answer.Ok : answer.Err;
}

/** Keeps the run going until the answer comes, or the returned function is called. */
export function inquire(question: Question, receive: (event: SocketEvent) => void): () => void {
  const id = newId();
  const outcome = ask(id, question);
  const [release, end] = [hold(), trackRequest(() => "the lookup of a name")];
  const forget = () => {
    unsubscribe(id);
    release();
    end();
  };
  subscribe(id, (event) => {
    forget();
    receive(event);
  });
  if (typeof outcome !== "number") completeLater(() => subscribers.get(id)?.({ failed: outcome }));
  return forget;
}

export function listNow(question: "listNameServers" | "listRootCertificates"): string[] {
  const id = newId();
  const outcome = ask(id, question);
  let answer: SocketEvent | undefined = typeof outcome === "number" ? undefined : { failed: outcome };
  for (;;) {
    receiveEvents(({ socket }) => {
      if (socket?.id === id) answer = socket.event;
      return socket?.id === id;
    });
    if (answer?.found) return answer.found;
    if (answer?.failed) throw failureError(answer.failed, question);
    ops.op_block_until_ready(Uint32Array.of(channel.id), new Uint32Array(), Number.POSITIVE_INFINITY);
  }
}

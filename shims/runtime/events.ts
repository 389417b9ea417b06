// What the supervisor tells the worker while a snippet runs.

import { bindOps } from "../internal/core.ts";
import type { Denial } from "../internal/denial.ts";
import type { SocketEvent } from "../node/net/supervisor.ts";
import { completeLater, type Watchable, watch } from "./loop.ts";

export type ExitStatus = { code: number } | { signal: number };

export type FetchEvent =
  | { head: { status: number; reason: string; headers: [string, string][] } }
  | "complete"
  | { failed: { code: string; message: string } }
  | { denied: Denial };

interface Events {
  exited: { pid: number; status: ExitStatus };
  answered: { id: number; result: { Ok: string } | { Err: string } };
  fetch: { id: number; event: FetchEvent };
  socket: { id: number; event: SocketEvent };
  timeUp: object;
}

const ops = bindOps<{ op_next_event(): Partial<Events> | null }>();

/** The worker's channel has a fixed place among its pipes. Who awaits an event holds the loop itself. */
export const channel: Watchable = { id: 0, referenced: false };

const handlers: { [Name in keyof Events]?: (event: Events[Name]) => void } = {};
const queuedExits = new Set<Events["exited"]>();

export function onEvent<Name extends keyof Events>(name: Name, handle: (event: Events[Name]) => void): void {
  Object.assign(handlers, { [name]: handle });
}

export function deliver(event: Partial<Events>): void {
  const [[name, content]] = Object.entries(event);
  const { exited } = event;
  if (exited) queuedExits.add(exited);
  completeLater(() => {
    if (exited) queuedExits.delete(exited);
    handlers[name as keyof Events]?.(content as never);
  });
}

/** Counts the exits of this id that have arrived and have not been handled. */
export function countQueuedExits(pid: number): number {
  return [...queuedExits].filter((exited) => exited.pid === pid).length;
}

/** Queues the events that have arrived, but for those that `intercept` takes. */
export function receiveEvents(intercept?: (event: Partial<Events>) => boolean): void {
  for (;;) {
    const event = ops.op_next_event();
    if (!event) return;
    if (!intercept?.(event)) deliver(event);
  }
}

export function listenToSupervisor(): void {
  watch(channel, "read", () => {
    receiveEvents();
    listenToSupervisor();
  });
}

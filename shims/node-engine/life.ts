// Decides, on Node's event loop, when the run is over.
import { createHook, executionAsyncResource } from "node:async_hooks";
import { setImmediate, setTimeout } from "node:timers";
import { conclude, fail, failAsUnsettled, handleUncaught, waitAfterReturn } from "../runtime/conclusion.ts";
import { finish } from "../runtime/outcome.ts";
import { hasAsides, hasPrinted, note } from "../runtime/output.ts";
import { noteStopped, Return } from "../runtime/pending.ts";
import { Ending } from "../runtime/snippet-host.ts";
import { callOp } from "./lane.ts";
import { hasPendingFileWork } from "./receipt.ts";
import { emitExit, exitStatus } from "./stand-ins/node/process/exit.ts";

/** The fields by which Node's timers and immediates tell their state. */
type Timer = { _destroyed: boolean; _repeat?: number | null; _idleTimeout?: number; hasRef(): boolean };

const POLL_MS = 2;
const FILE_OPERATION = /^(FSReq|CloseReq|FileHandleCloseReq)/;
const { emit } = process;
let ending: Ending | undefined;
let sawServer = false;
let isOwnTimer = false;

/** Node tells of each way to end by an event, and what it does next depends on whether anybody listened. */
function emitAndEnd(this: unknown, name: string | symbol, ...args: unknown[]): boolean {
  if (name === "exit") {
    if (!ending) failAsUnsettled();
    // The worker also sees what is written straight to a descriptor, but cannot tell an aside from the rest.
    conclude(ending.result(hasAsides() ? hasPrinted() : callOp("has_printed")));
  }
  const wasHeard = emitToListeners(this, name, args);
  if (wasHeard) return true;
  if (name === "uncaughtException") fail(args[0]);
  if (name !== "unhandledRejection") return false;
  handleUncaught(args[0], name);
  return true;
}

function emitToListeners(self: unknown, name: string | symbol, args: unknown[]): boolean {
  try {
    return Reflect.apply(emit, self, [name, ...args]);
  } catch (error) {
    if (name === "uncaughtException") fail(error);
    throw error;
  }
}

function exit(status?: number | string | null): never {
  if (status !== undefined) process.exitCode = status;
  finish({ exit: emitExit(exitStatus()) });
}

/** Collects the timers that the work after a `return` sets. Those that an earlier timer sets are not waited for. */
function collectFollowUps(): (milliseconds: number) => boolean {
  const followUps = new Map<Timer, number>();
  const isTimer = (resource: object): boolean => "_onTimeout" in resource || "_onImmediate" in resource;
  // Promises and ticks run on behalf of the callback that came before them.
  const continuations = new WeakSet<object>();
  let isAfterEarlierTimer = false;
  createHook({
    init(_id, type, _trigger, resource: Timer) {
      if (type === "PROMISE" || type === "TickObject" || type === "Microtask") continuations.add(resource);
      const follows = !isOwnTimer && !isAfterEarlierTimer;
      if (follows && (type === "Timeout" || type === "Immediate")) followUps.set(resource, performance.now());
    },
    before() {
      const running = executionAsyncResource();
      if (!continuations.has(running)) isAfterEarlierTimer = isTimer(running) && !followUps.has(running as Timer);
    },
  }).enable();
  const isDue = ([timer, made]: [Timer, number], milliseconds: number) =>
    !timer._destroyed &&
    !timer._repeat &&
    timer.hasRef() &&
    made + (timer._idleTimeout ?? 0) <= performance.now() + milliseconds;
  return (milliseconds) => [...followUps].some((entry) => isDue(entry, milliseconds));
}

function lookAgain(look: () => void, isSoon: boolean): void {
  isOwnTimer = true;
  if (isSoon) setImmediate(look);
  // The last look is from an immediate, so that our own timer is not among those that are pending.
  else setTimeout(() => lookAgain(look, true), POLL_MS);
  isOwnTimer = false;
}

function hasFileWork(resources: string[]): boolean {
  return hasPendingFileWork() || resources.some((resource) => FILE_OPERATION.test(resource));
}

function concludeAfterWork(returned: Return, hasFollowUp?: (milliseconds: number) => boolean): void {
  const resources = process.getActiveResourcesInfo();
  const files = hasFileWork(resources);
  const { patience, timeLeft } = returned;
  if (timeLeft > 0 && (files || patience > 0 || hasFollowUp?.(timeLeft))) {
    waitAfterReturn(returned);
    const follows = hasFollowUp ?? collectFollowUps();
    lookAgain(() => concludeAfterWork(returned, follows), files);
    return;
  }
  // A server that has just been closed is listed until this turn of the loop is over.
  const hasServer = resources.includes("TCPServerWrap");
  if (hasServer && !sawServer) {
    sawServer = true;
    lookAgain(() => concludeAfterWork(returned, hasFollowUp), true);
    return;
  }
  waitAfterReturn(undefined);
  noteStopped({ files, timers: resources.includes("Timeout") });
  if (hasServer) note("a server was still listening when the run ended, and was stopped.");
  conclude(returned.value);
}

function settle(value: unknown): void {
  if (value instanceof Ending) {
    ending = value;
    return;
  }
  const returned = new Return(value);
  // The work may be over before the first look, and what follows from it must still count.
  const hasWork = returned.patience > 0 || hasFileWork(process.getActiveResourcesInfo());
  const hasFollowUp = hasWork ? collectFollowUps() : undefined;
  lookAgain(() => concludeAfterWork(returned, hasFollowUp), true);
}

/** As in Node, a handler lets the rest of the program go on. */
function failUnlessHandled(error: unknown): void {
  handleUncaught(error);
  ending = new Ending("last expression", undefined);
}

export function takeOverEndings(): void {
  Object.assign(process, { emit: emitAndEnd, exit });
}

export function live(body: () => Promise<unknown>): void {
  Promise.resolve().then(body).then(settle, failUnlessHandled);
}

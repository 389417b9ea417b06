// Decides, on Node's event loop, when the run is over.
import { setImmediate } from "node:timers";
import {
  conclude,
  fail,
  failAsUnsettled,
  handleUncaught,
  noteStopped,
  WRITES_GRACE_MS,
} from "../runtime/conclusion.ts";
import { finish } from "../runtime/outcome.ts";
import { hasAsides, hasPrinted, note } from "../runtime/output.ts";
import { Ending } from "../runtime/snippet-host.ts";
import { callOp } from "./lane.ts";
import { hasPendingChanges } from "./receipt.ts";
import { emitExit, exitStatus } from "./stand-ins/node/process/exit.ts";

const FILE_OPERATION = /^(FSReq|CloseReq|FileHandleCloseReq)/;
const { emit } = process;
let ending: Ending | undefined;
let sawServer = false;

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

function concludeAfterWrites(value: unknown, deadline: number): void {
  const resources = process.getActiveResourcesInfo();
  const files = hasPendingChanges() || resources.some((resource) => FILE_OPERATION.test(resource));
  if (files && performance.now() < deadline) {
    setImmediate(concludeAfterWrites, value, deadline);
    return;
  }
  // A server that has just been closed is listed until this turn of the loop is over.
  const hasServer = resources.includes("TCPServerWrap");
  if (hasServer && !sawServer) {
    sawServer = true;
    setImmediate(concludeAfterWrites, value, deadline);
    return;
  }
  noteStopped({ files, timers: resources.includes("Timeout") });
  if (hasServer) note("a server was still listening when the run ended, and was stopped.");
  conclude(value);
}

function settle(value: unknown): void {
  if (value instanceof Ending) ending = value;
  else setImmediate(concludeAfterWrites, value, performance.now() + WRITES_GRACE_MS);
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

// The ways in which a run ends, on our event loop or on Node's.
import { captureUncaught } from "../node/process/capture.ts";
import { emitExit, exitStatus } from "../node/process/exit.ts";
import process from "../node/process/index.ts";
import { describeValue, print } from "./display.ts";
import { describeFailure } from "./failure.ts";
import { finish, type Outcome } from "./outcome.ts";
import { note } from "./output.ts";
import { explainMissingFile } from "./walls.ts";
import { measureWebAssemblyMemory } from "./wasm-memory.ts";

/** How long file operations may go on leading to new ones after a `return`. */
export const WRITES_GRACE_MS = 5000;

export function fail(error: unknown): never {
  measureWebAssemblyMemory();
  explainMissingFile(error);
  const failure = describeFailure(error);
  try {
    emitExit(1);
  } catch {
    // The first failure is the one to report.
  }
  finish({ failed: failure });
}

export function handleUncaught(error: unknown, origin = "uncaughtException"): void {
  try {
    process.emit("uncaughtExceptionMonitor", error, origin);
    if (captureUncaught(error) || process.emit("uncaughtException", error, origin)) return;
  } catch (thrownByHandler) {
    fail(thrownByHandler);
  }
  fail(error);
}

function outcomeOf(value: unknown): Outcome {
  try {
    const status = emitExit(exitStatus());
    if (status === 0) return value === undefined ? "nothing" : { value: describeValue(value) };
    if (value !== undefined) print(value);
    return { exit: status };
  } catch (error) {
    fail(error);
  }
}

export function conclude(value: unknown): never {
  finish(outcomeOf(value));
}

export function failAsUnsettled(): never {
  const message = "the snippet awaits a promise that can never settle: nothing is left that could resolve it";
  finish({ failed: { kind: "runtime", message } });
}

/** Tells what was still pending at a `return`. */
export function noteStopped({ files, timers }: { files: boolean; timers: boolean }): void {
  if (files) note("file operations were still going on after the return, and were stopped.");
  if (timers) note("timers were still pending at the return, and were stopped.");
}

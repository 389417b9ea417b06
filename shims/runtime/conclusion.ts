// The ways in which a run ends, on our event loop or on Node's.
import { trueCauseOf } from "../internal/absent-module.ts";
import { describeCaughtLack } from "../internal/lack.ts";
import { captureUncaught } from "../node/process/capture.ts";
import { emitExit, exitStatus } from "../node/process/exit.ts";
import process from "../node/process/index.ts";
import { describeValue, print } from "./display.ts";
import { describeFailure } from "./failure.ts";
import { finish, type Outcome } from "./outcome.ts";
import { note } from "./output.ts";
import { explainMissingFile } from "./walls.ts";
import { measureWebAssemblyMemory } from "./wasm-memory.ts";

/** What the snippet has returned, while the run waits for the work that it left. */
let returned: { value: unknown } | undefined;

export function waitAfterReturn(result: { value: unknown } | undefined): void {
  returned = result;
}

function tellOfReturn(): void {
  if (!returned) return;
  const { value } = returned;
  returned = undefined;
  note("the snippet had returned, and then work failed that it had not awaited.");
  try {
    if (value !== undefined) print(value);
  } catch {
    // The first failure is the one to report.
  }
}

function tellOfCaughtLack(): void {
  const text = describeCaughtLack();
  if (text) note(text);
}

export function fail(error: unknown): never {
  tellOfReturn();
  measureWebAssemblyMemory();
  explainMissingFile(error);
  const failure = describeFailure(trueCauseOf(error));
  tellOfCaughtLack();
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
  tellOfCaughtLack();
  finish(outcomeOf(value));
}

export function failAsUnsettled(): never {
  const message = "the snippet awaits a promise that can never settle: nothing is left that could resolve it";
  finish({ failed: { kind: "runtime", message } });
}

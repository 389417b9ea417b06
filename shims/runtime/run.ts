// The life of a run: starts the snippet, and decides when it is over and with what result.
import { core } from "../internal/core.ts";
import { defineGlobals } from "../internal/globals.ts";
import { snippetScope } from "../modules/index.ts";
import { emitExit, exitStatus } from "../node/process/exit.ts";
import process, { beginProcess } from "../node/process/index.ts";
import { listenerErrors } from "../web/install.ts";
import { beginZx } from "../zx/index.ts";
import { describeValue, print } from "./display.ts";
import { listenToSupervisor } from "./events.ts";
import { describeFailure } from "./failure.ts";
import { defineFunctions } from "./functions.ts";
import * as loop from "./loop.ts";
import { finish } from "./outcome.ts";
import { hasPrinted, note } from "./output.ts";
import { Ending, type SnippetFunction, snippetHost } from "./snippet-host.ts";
import { explainMissingFile, withholdVariables } from "./walls.ts";
import { countWebAssemblyMemory, measureWebAssemblyMemory } from "./wasm-memory.ts";

interface Context {
  cwd: string;
  env: [string, string][];
  withheld: string[];
  args: string[];
  functions: string[];
}

/** How long file operations may go on leading to new ones after a `return`. */
const WRITES_GRACE_MS = 5000;

let state: "running" | Ending | { returned: unknown; at: number } = "running";

function fail(error: unknown): never {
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

function handleUncaught(error: unknown, origin = "uncaughtException"): void {
  try {
    process.emit("uncaughtExceptionMonitor", error, origin);
    if (process.emit("uncaughtException", error, origin)) return;
  } catch (thrownByHandler) {
    fail(thrownByHandler);
  }
  fail(error);
}

function catchUncaught(): void {
  loop.onUncaught(handleUncaught);
  core.setUnhandledPromiseRejectionHandler((promise, reason) => {
    try {
      if (!process.emit("unhandledRejection", reason, promise)) handleUncaught(reason, "unhandledRejection");
    } catch (error) {
      handleUncaught(error);
    }
    return true;
  });
}

listenerErrors.addEventListener("error", (event) => {
  event.preventDefault();
  loop.nextTick(handleUncaught, (event as ErrorEvent).error);
});

function settle(value: unknown): void {
  if (value instanceof Ending) {
    state = value;
    return;
  }
  state = { returned: value, at: loop.now() };
  loop.stopAllButCompletions();
}

/** As in Node, a handler lets the rest of the program go on. */
function failUnlessHandled(error: unknown): void {
  handleUncaught(error);
  state = new Ending("last expression", undefined);
}

export function start(snippet: SnippetFunction, context: Context, mentionsStdin: boolean): void {
  const scope = snippetScope(context.cwd);
  const { filename } = scope.meta;
  catchUncaught();
  countWebAssemblyMemory();
  beginProcess(context.cwd, context.env, [filename, ...context.args]);
  beginZx(mentionsStdin);
  withholdVariables(context.withheld);
  defineGlobals({ require: scope.require });
  defineFunctions(context.functions);
  listenToSupervisor();
  const body = snippet(snippetHost(scope), scope.module, scope.module.exports, filename, context.cwd);
  // From a microtask, as the top level of an ES module runs.
  loop.runCallback(() => Promise.resolve().then(body).then(settle, failUnlessHandled));
}

function conclude(value: unknown): never {
  try {
    const status = emitExit(exitStatus());
    if (status === 0) finish(value === undefined ? "nothing" : { value: describeValue(value) });
    if (value !== undefined) print(value);
    finish({ exit: status });
  } catch (error) {
    fail(error);
  }
}

/** Ends the run if it is over. Otherwise gives the milliseconds until the loop has work. */
export function timeToWait(denoIsIdle: boolean): number {
  core.runNextTicks();
  measureWebAssemblyMemory();
  if (typeof state === "object" && "returned" in state) {
    if (loop.hasPendingWork() && loop.now() - state.at < WRITES_GRACE_MS) return 0;
    if (loop.hasPendingWork()) note("file operations were still going on after the return, and were stopped.");
    if (loop.hasPendingTimers()) note("timers were still pending at the return, and were stopped.");
    conclude(state.returned);
  }
  if (!denoIsIdle || loop.hasPendingWork()) return loop.timeToWait();
  if (state === "running") {
    const message = "the snippet awaits a promise that can never settle: nothing is left that could resolve it";
    finish({ failed: { kind: "runtime", message } });
  }
  loop.runCallback(() => process.emit("beforeExit", exitStatus()));
  if (loop.hasPendingWork()) return 0;
  conclude(state.how === "default export" || !hasPrinted() ? state.value : undefined);
}

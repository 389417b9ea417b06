// The life of a run: starts the snippet, and decides when it is over and with what result.
import { core } from "../internal/core.ts";
import { defineGlobals } from "../internal/globals.ts";
import type { PackageGlobal } from "../modules/configured.ts";
import { type SnippetScope, snippetScope } from "../modules/index.ts";
import { afterAsyncPackages, definePackages } from "../modules/package-globals.ts";
import { fillEnvironment } from "../node/process/env.ts";
import { exitStatus } from "../node/process/exit.ts";
import process, { beginProcess, prepareProcess } from "../node/process/index.ts";
import { listenerErrors } from "../web/install.ts";
import { installWasmStreaming } from "../web/wasm-streaming.ts";
import { prepareZx } from "../zx/index.ts";
import { expectLateStdin } from "../zx/spawn.ts";
import { showUnfinishedOutput } from "../zx/unfinished.ts";
import { conclude, failAsUnsettled, handleUncaught, waitAfterReturn } from "./conclusion.ts";
import { listenToSupervisor, onEvent } from "./events.ts";
import { defineFunctions, defineStore } from "./functions.ts";
import * as loop from "./loop.ts";
import { finish } from "./outcome.ts";
import { hasPrinted } from "./output.ts";
import { noteStopped, Return } from "./pending.ts";
import { enterRemote, type RemoteContext } from "./remote.ts";
import { Ending, type SnippetFunction, snippetHost } from "./snippet-host.ts";
import { setSnippetFile } from "./stack.ts";
import { withholdVariables } from "./walls.ts";
import { countWebAssemblyMemory, measureWebAssemblyMemory } from "./wasm-memory.ts";

interface Surroundings {
  cwd: string;
  env: [string, string][];
  withheld: string[];
}

export interface Context {
  cwd: string;
  placeholders: [string, string][];
  args: string[];
  functions: string[];
  packages: PackageGlobal[];
  store: string | null;
  remote: RemoteContext | null;
}

let stage: { cwd: string; scope: SnippetScope };
let state: "running" | Ending | Return = "running";
let isWaitingAfterReturn = false;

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
  core.setHandledPromiseRejectionHandler((promise) => process.emit("rejectionHandled", promise));
}

listenerErrors.addEventListener("error", (event) => {
  event.preventDefault();
  loop.nextTick(handleUncaught, (event as ErrorEvent).error);
});

onEvent("timeUp", () => {
  showUnfinishedOutput();
  finish("nothing");
});

function settle(value: unknown): void {
  state = value instanceof Ending ? value : new Return(value);
  if (state instanceof Return) loop.markLeftovers();
  // The work may be over before the first look, and what follows from it must still count.
  isWaitingAfterReturn = state instanceof Return && (state.patience > 0 || loop.hasCompletions());
}

/** Gives the milliseconds until the work that a `return` has left needs the loop, or ends the run if there is none. */
function timeAfterReturn(returned: Return): number {
  const { patience, timeLeft } = returned;
  const hasMore = loop.hasCompletions() || (isWaitingAfterReturn && loop.hasFollowUp(timeLeft));
  const wait = hasMore ? timeLeft : patience;
  if (wait > 0) {
    waitAfterReturn(returned);
    isWaitingAfterReturn = true;
    return Math.min(wait, loop.timeToWait());
  }
  waitAfterReturn(undefined);
  noteStopped({ files: loop.hasCompletions(), timers: loop.hasPendingTimers() });
  conclude(returned.value);
}

/** As in Node, a handler lets the rest of the program go on. */
function failUnlessHandled(error: unknown): void {
  handleUncaught(error);
  state = new Ending("last expression", undefined);
}

/** Sets up what a snapshot cannot hold. */
export function afterRestore(): void {
  catchUncaught();
  countWebAssemblyMemory();
  installWasmStreaming();
}

function standIn(cwd: string): void {
  const scope = snippetScope(cwd);
  prepareProcess(cwd);
  prepareZx();
  defineGlobals({ require: scope.require });
  stage = { cwd, scope };
}

/** What can be done while the worker is a spare. */
export function prepare({ cwd, env, withheld }: Surroundings): void {
  fillEnvironment(env);
  standIn(cwd);
  withholdVariables(withheld);
}

/** Points the globals at this run, and gives the snippet's body. */
function setStage(snippet: SnippetFunction, context: Context, mentionsStdin: boolean): () => Promise<unknown> {
  fillEnvironment(context.placeholders);
  if (context.remote) enterRemote(context.remote);
  if (context.remote || context.cwd !== stage.cwd) standIn(context.cwd);
  const { scope } = stage;
  const { filename } = scope.meta;
  setSnippetFile(filename);
  beginProcess([filename, ...context.args]);
  expectLateStdin(mentionsStdin);
  definePackages(context.packages, scope);
  defineFunctions(context.functions);
  if (context.store) defineStore(context.store);
  const body = snippet(snippetHost(scope), scope.module, scope.module.exports, filename, context.cwd);
  return afterAsyncPackages(context.packages, filename, body);
}

export function start(snippet: SnippetFunction, context: Context, mentionsStdin: boolean): void {
  const body = setStage(snippet, context, mentionsStdin);
  state = "running";
  listenToSupervisor();
  // From a microtask, as the top level of an ES module runs.
  loop.runCallback(() => Promise.resolve().then(body).then(settle, failUnlessHandled));
}

/** Ends the run if it is over. Otherwise gives the milliseconds until the loop has work. */
export function timeToWait(denoIsIdle: boolean): number {
  core.runNextTicks();
  measureWebAssemblyMemory();
  if (state instanceof Return) return timeAfterReturn(state);
  if (!denoIsIdle || loop.hasPendingWork()) return loop.timeToWait();
  if (state === "running") failAsUnsettled();
  loop.runCallback(() => process.emit("beforeExit", exitStatus()));
  if (loop.hasPendingWork()) return 0;
  conclude(state.result(hasPrinted()));
}

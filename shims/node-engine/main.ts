// What the Node.js engine runs: sets up the globals, and runs the worker's snippet.
import "./streams.ts";
import "./stack.ts";
import "./receipt.ts";
import "./denials.ts";
import { syncBuiltinESMExports } from "node:module";
import { compileFunction } from "node:vm";
import { absentFunctions } from "../internal/absent-module.ts";
import { defineGlobals } from "../internal/globals.ts";
import { afterAsyncPackages, definePackages } from "../modules/package-globals.ts";
import { print } from "../runtime/display.ts";
import { listenToSupervisor } from "../runtime/events.ts";
import { defineFunctions, defineStore, undo } from "../runtime/functions.ts";
import { image } from "../runtime/image.ts";
import { makeJobs } from "../runtime/jobs.ts";
import type { Context } from "../runtime/run.ts";
import { type SnippetFunction, snippetHost } from "../runtime/snippet-host.ts";
import { SNIPPET_NAME, setSnippetFile } from "../runtime/stack.ts";
import { prepareZx } from "../zx/index.ts";
import { expectLateStdin } from "../zx/spawn.ts";
import { callOp } from "./lane.ts";
import { live, takeOverEndings } from "./life.ts";
import { importFromSnippet, snippetScope } from "./modules/index.ts";
import { watchHosts } from "./receipt.ts";
import { trackRequests } from "./requests.ts";
import { bindOps } from "./stand-ins/internal/core.ts";
import { tunnelSockets } from "./tunnel.ts";

interface Job {
  code: string;
  parameters: string[];
  context: Context;
  mentionsStdin: boolean;
  /** What has changed since Node.js was started, which may have been ahead of this run. */
  variables: [name: string, value: string | null][];
}

const ops = bindOps<{
  op_finish(outcome: object): never;
  op_original_position(name: string, line: number, column: number): { line: number; column: number } | null;
}>();

/** V8 finds some errors that swc lets through. Node heads their stack with the line, its text and a caret. */
function refuse({ message, stack = "" }: Error): never {
  const [, line, indent] = /^snippet\.ts:(\d+)\n.*\n([ \t]*)/.exec(stack) ?? [];
  const place = line ? ops.op_original_position(SNIPPET_NAME, Number(line), indent.length + 1) : null;
  return ops.op_finish({ failed: { kind: "syntax", message, position: place && [place.line, place.column] } });
}

function compile({ code, parameters }: Job): SnippetFunction {
  try {
    return compileFunction(code, parameters, {
      filename: SNIPPET_NAME,
      importModuleDynamically: (specifier, _, attributes) => importFromSnippet(specifier, attributes) as never,
    }) as SnippetFunction;
  } catch (error) {
    refuse(error as Error);
  }
}

const job = callOp<Job>("begin", process.pid);
for (const [name, value] of job.variables) {
  if (value === null) delete process.env[name];
  else process.env[name] = value;
}
const { cwd, args, functions, packages, store } = job.context;
const scope = snippetScope(cwd, packages);
const { filename } = scope.meta;

setSnippetFile(filename);
takeOverEndings();
if (!tunnelSockets()) watchHosts();
trackRequests();
// Our flags are not for the processes that the snippet forks.
Object.assign(process, { argv: [process.execPath, filename, ...args], execArgv: [] });
syncBuiltinESMExports();
prepareZx();
expectLateStdin(job.mentionsStdin);
const wasi = absentFunctions("wasi", "run", 'it runs in the isolate, so pass engine: "isolate", or use node:wasi');
let isListening = functions.length > 0;
function listenOnce() {
  if (!isListening) listenToSupervisor();
  isListening = true;
}
function undoOnNode(id?: unknown) {
  listenOnce();
  return undo(id);
}
defineGlobals({ print, image, wasi, undo: undoOnNode, jobs: makeJobs(listenOnce), require: scope.require });
definePackages(packages, scope);
defineFunctions(functions);
if (store) defineStore(store);
if (isListening) listenToSupervisor();
const body = compile(job)(snippetHost(scope), scope.module, scope.module.exports, filename, cwd);
live(afterAsyncPackages(packages, filename, body));

// The snapshot's entry point: sets up the globals, and gives the worker its way in.
import { denoGlobal } from "./internal/hide-deno.ts";
import "./web/install.ts";
import "./runtime/install.ts";
import "./zx/index.ts";
import { turn } from "./runtime/loop.ts";
import { rehearse } from "./runtime/rehearsal.ts";
import { afterRestore, prepare, start, timeToWait } from "./runtime/run.ts";

// deno_core needs its global once more, to restore the snapshot. The worker then removes both.
const __shims = { afterRestore, rehearse, prepare, start, turn, timeToWait };
Object.assign(globalThis, { Deno: denoGlobal, __shims });

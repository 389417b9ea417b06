import type * as NodeChildProcess from "node:child_process";
import { ChildProcess } from "./child-process.ts";
import { exec, execFile, execFileSync, execSync } from "./exec.ts";
import { fork } from "./fork.ts";
import { invocation, splitArguments } from "./options.ts";
import { runSync, type SyncResult } from "./spawn-sync.ts";

function spawn(file: string, args?: unknown, options?: unknown): ChildProcess {
  return ChildProcess.start(invocation(file, ...splitArguments(args, options)));
}

function spawnSync(file: string, args?: unknown, options?: unknown): SyncResult {
  return runSync(invocation(file, ...splitArguments(args, options)));
}

export default { ChildProcess, exec, execFile, execFileSync, execSync, fork, spawn, spawnSync } satisfies Record<
  keyof typeof NodeChildProcess,
  unknown
>;

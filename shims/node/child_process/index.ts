import type * as NodeChildProcess from "node:child_process";
import { notSupported } from "../../internal/errors.ts";
import { ChildProcess } from "./child-process.ts";
import { exec, execFile, execFileSync, execSync } from "./exec.ts";
import { invocation, splitArguments } from "./options.ts";
import { runSync, type SyncResult } from "./spawn-sync.ts";

function spawn(file: string, args?: unknown, options?: unknown): ChildProcess {
  return ChildProcess.start(invocation(file, ...splitArguments(args, options)));
}

function spawnSync(file: string, args?: unknown, options?: unknown): SyncResult {
  return runSync(invocation(file, ...splitArguments(args, options)));
}

function fork(): never {
  throw notSupported("child_process.fork", 'use spawn("node", [script]), and talk to it over stdin and stdout');
}

export default { ChildProcess, exec, execFile, execFileSync, execSync, fork, spawn, spawnSync } satisfies Record<
  keyof typeof NodeChildProcess,
  unknown
>;

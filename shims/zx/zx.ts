import type { Writable } from "node:stream";
import type * as Zx from "zx";
import process from "../node/process/index.ts";

const { cwd, chdir } = process;

/** zx itself. Loaded by `require`, so that it has one exports object, as under Node. */
export const zx: typeof Zx = require("zx");

// The graceful-fs inside zx replaces these with a cache, which would keep the snapshot's directory.
Object.assign(process, { cwd, chdir });

/** The parts of a ProcessPromise that zx 8.8 keeps to itself. The version is pinned for their sake. */
export interface Internals {
  _snapshot: Zx.Options & { pieces: string[]; args: unknown[]; ee: NodeJS.EventEmitter };
  _stdin: NodeJS.EventEmitter;
  _piped: boolean;
  _zurk?: { store: Record<"stdout" | "stderr" | "stdall", (string | Uint8Array)[]> };
  _pipe(
    source: "stdout" | "stderr" | "stdall",
    destination: string | string[] | Writable | Command,
    ...args: unknown[]
  ): unknown;
}

export type Command = Omit<Zx.ProcessPromise, keyof Internals> & Internals;

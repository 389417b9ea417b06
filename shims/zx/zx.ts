import type * as Zx from "zx";

/** zx itself. Loaded by `require`, so that it has one exports object, as under Node. */
export const zx: typeof Zx = require("zx");

/** The parts of a ProcessPromise that zx 8.8 keeps to itself. The version is pinned for their sake. */
export interface Internals {
  _snapshot: Zx.Options & { pieces: string[]; args: unknown[] };
  _stdin: NodeJS.EventEmitter;
  _piped: boolean;
}

export type Command = Omit<Zx.ProcessPromise, keyof Internals> & Internals;

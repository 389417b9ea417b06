import { bindOps } from "../internal/core.ts";

export interface Failure {
  kind: "runtime" | "denied";
  message: string;
  position?: [line: number, column: number];
  stack?: string;
}

export interface Shown {
  shown: string;
  /** Absent if JSON would lose part of the value. */
  json?: string;
}

export type Outcome = "nothing" | { value: Shown } | { exit: number } | { failed: Failure };

const ops = bindOps<{ op_finish(outcome: Outcome): void }>();

export const REHEARSAL_OVER = Symbol("the rehearsal is over");

/** Sends the outcome and ends the worker. */
export function finish(outcome: Outcome): never {
  ops.op_finish(outcome);
  throw REHEARSAL_OVER;
}

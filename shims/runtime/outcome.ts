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

/** Sends the outcome and ends the worker. */
export const finish: (outcome: Outcome) => never = bindOps<{ op_finish(outcome: Outcome): never }>().op_finish;

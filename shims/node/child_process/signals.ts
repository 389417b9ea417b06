import { bindOps } from "../../internal/core.ts";
import type { Denial } from "../../internal/denial.ts";
import { nodeError } from "../../internal/errors.ts";
import { errno, type SignalName, signals } from "../../internal/system-constants.ts";

export type Answer = { Ok: number } | { Err: { errno: number } | { denied: Denial } };

const ops = bindOps<{ op_signal(pid: number, signal: number, tree: boolean): Answer }>();

/** The file mode mask for commands, once `process.umask` has set one. */
export const commandMask: { value?: number } = {};

export function signalNumber(signal: unknown): number {
  const number = typeof signal === "string" ? signals[signal.toUpperCase() as SignalName] : signal;
  if (number === 0 || Object.values(signals).includes(number as number)) return number as number;
  throw nodeError(TypeError, "ERR_UNKNOWN_SIGNAL", `Unknown signal: ${String(signal)}`);
}

/** Gives an errno, or 0. Only the run's own processes can be reached. */
export function sendSignal(pid: number, signal: number, { tree = false } = {}): number {
  const answer = ops.op_signal(pid, signal, tree);
  if ("Ok" in answer) return 0;
  return "errno" in answer.Err ? answer.Err.errno : errno.EPERM;
}

const { emit } = process;
let exiting = false;

export const exitStatus = (): number => Number(process.exitCode ?? 0) & 0xff;

/** Tells the `exit` listeners, once, and gives the status that they leave. */
export function emitExit(status: number): number {
  if (!exiting) {
    exiting = true;
    if (status !== 0) process.exitCode = status;
    Reflect.apply(emit, process, ["exit", status]);
  }
  return exitStatus();
}

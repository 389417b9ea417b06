import { validateInteger } from "../../internal/validate.ts";
import { finish } from "../../runtime/outcome.ts";
import { events } from "./emitter.ts";

type Code = number | string | null | undefined;

let code: number | undefined;
let exiting = false;

export const exitCodeProperty = {
  get: () => code,
  set(value: Code) {
    const number = typeof value === "string" && value !== "" && !Number.isNaN(+value) ? +value : value;
    if (number !== undefined && number !== null) validateInteger(number, "code");
    code = number ?? undefined;
  },
  enumerable: true,
};

export const exitStatus = (): number => (code ?? 0) & 0xff;

/** Tells the `exit` listeners, once, and gives the status that they leave. */
export function emitExit(status: number): number {
  if (!exiting) {
    exiting = true;
    Object.assign(events, { _exiting: true });
    if (status !== 0) code = status;
    events.emit("exit", status);
  }
  return exitStatus();
}

export function forgetExit(): void {
  code = undefined;
  exiting = false;
  Object.assign(events, { _exiting: false });
}

export function exit(status?: Code): never {
  if (status !== undefined) exitCodeProperty.set(status);
  finish({ exit: emitExit(code ?? 0) });
}

// Callbacks that take uncaught exceptions before the `uncaughtException` listeners do.
import { invalidArgType, nodeError } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";

type Capture = (error: unknown) => unknown;

let primary: Capture | null = null;
const added: Capture[] = [];

export function setUncaughtExceptionCaptureCallback(capture: Capture | null): void {
  if (capture !== null && typeof capture !== "function") throw invalidArgType("fn", ["Function", "null"], capture);
  if (capture && primary) {
    const message = "`process.setupUncaughtExceptionCapture()` was called while a capture callback was already active";
    throw nodeError(Error, "ERR_UNCAUGHT_EXCEPTION_CAPTURE_ALREADY_SET", message);
  }
  primary = capture;
}

export function addUncaughtExceptionCaptureCallback(capture: Capture): void {
  validateFunction(capture, "fn");
  added.unshift(capture);
}

export const hasUncaughtExceptionCaptureCallback = () => primary !== null;

/** Whether a callback has dealt with the error. */
export function captureUncaught(error: unknown): boolean {
  if (!primary) return added.some((capture) => capture(error) === true);
  primary(error);
  return true;
}

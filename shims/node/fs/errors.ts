import { AbortError, nodeError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";

interface Finding {
  code: keyof typeof errno;
  message: string;
  syscall: string;
  path: string;
}

/** Node's `SystemError`: `rm` or `cp` itself found what a system call would have. */
export function foundError(code: string, summary: string, finding: Finding): Error {
  const { syscall, path } = finding;
  const info = { ...finding, errno: errno[finding.code] };
  const error = nodeError(Error, code, `${summary}: ${syscall} returned ${info.code} (${info.message}) ${path}`);
  Object.defineProperty(error, "name", { value: "SystemError", writable: true, configurable: true });
  error.stack = error.stack?.replace(/^Error/, "SystemError");
  return Object.assign(error, { info, errno: info.errno, syscall, path });
}

export function abortError(signal: AbortSignal): Error {
  return new AbortError(undefined, { cause: signal.reason });
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal);
}

export function notImplemented(method: string): Error {
  return nodeError(Error, "ERR_METHOD_NOT_IMPLEMENTED", `The ${method} method is not implemented`);
}

export function invalidState(reason: string): Error {
  return nodeError(Error, "ERR_INVALID_STATE", `Invalid state: ${reason}`);
}

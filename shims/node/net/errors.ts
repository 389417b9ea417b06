import { denialError } from "../../internal/denial.ts";
import { describeReceived, errnoError, nodeError } from "../../internal/errors.ts";
import { describeErrno } from "../../internal/system-constants.ts";
import type { Failure } from "./supervisor.ts";

type SystemError = NodeJS.ErrnoException;

const LOOKUP_ERRNOS: Record<string, number | undefined> = { EAI_AGAIN: -3001, ENOTFOUND: -3008, EINVAL: -22 };

export function failureError(failure: Failure, syscall: string): SystemError {
  if ("denied" in failure) return denialError(failure.denied, syscall);
  if ("errno" in failure) return errnoError(failure.errno, syscall);
  if ("proxy" in failure) return nodeError(Error, "ERR_PROXY_TUNNEL", failure.proxy);
  const code = failure.lookup;
  return Object.assign(new Error(`${syscall} ${code}`), { errno: LOOKUP_ERRNOS[code], code, syscall });
}

function extended(error: SystemError, words: string): SystemError {
  const before = error.message;
  error.message += words;
  error.stack = error.stack?.replace(before, () => error.message);
  return error;
}

export function lookupError(failure: Failure, syscall: string, hostname: string): SystemError {
  const error = extended(failureError(failure, syscall), "denied" in failure || !hostname ? "" : ` ${hostname}`);
  return Object.assign(error, hostname && { hostname });
}

const place = (address: string, port?: number) => (port && port > 0 ? `${address}:${port}` : address);

/** `address` may be a path. */
export function connectError(failure: Failure, syscall: string, address: string, port?: number): SystemError {
  const error = extended(failureError(failure, syscall), "denied" in failure ? "" : ` ${place(address, port)}`);
  return Object.assign(error, { address }, port && { port });
}

export function listenError(failure: Failure, address: string, port: number): SystemError {
  const error = failureError(failure, "listen");
  if ("errno" in failure) extended(error, `: ${describeErrno(failure.errno)[1]} ${place(address, port)}`);
  return Object.assign(error, { address }, port && { port });
}

export function validatePort(port: unknown, name = "Port", allowZero = true): number {
  const isNumeric = typeof port === "number" || (typeof port === "string" && port.trim() !== "");
  const number = isNumeric ? Number(port) : Number.NaN;
  if (Number.isInteger(number) && number >= (allowZero ? 0 : 1) && number <= 0xffff) return number;
  const message = `${name} should be ${allowZero ? ">=" : ">"} 0 and < 65536. Received ${describeReceived(port)}.`;
  throw nodeError(RangeError, "ERR_SOCKET_BAD_PORT", message);
}

export const invalidIpAddress = (address: unknown) =>
  nodeError(TypeError, "ERR_INVALID_IP_ADDRESS", `Invalid IP address: ${address}`);

export const socketClosed = () => nodeError(Error, "ERR_SOCKET_CLOSED", "Socket is closed");

export function missingArguments(words: string): TypeError {
  return nodeError(TypeError, "ERR_MISSING_ARGS", `The ${words} must be specified`);
}

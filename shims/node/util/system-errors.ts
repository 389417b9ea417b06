// Names and messages of system errors and signals. Node's error numbers are negative.

import { outOfRange } from "../../internal/errors.ts";
import { errorMap, type SignalName, signals } from "../../internal/system-constants.ts";
import { validateNumber, validateOneOf } from "../../internal/validate.ts";

function describe(errno: number): readonly [code: string, meaning: string] {
  validateNumber(errno, "err");
  if (errno >= 0 || !Number.isSafeInteger(errno)) throw outOfRange("err", "a negative integer", errno);
  const unknown = `Unknown system error ${errno}`;
  return errorMap.get(-errno) ?? [unknown, unknown];
}

export const getSystemErrorName = (errno: number) => describe(errno)[0];
export const getSystemErrorMessage = (errno: number) => describe(errno)[1];
export const getSystemErrorMap = () => new Map([...errorMap].map(([errno, names]) => [-errno, [...names]]));

export function _errnoException(errno: number, syscall: string, detail?: string): Error {
  const code = getSystemErrorName(errno);
  return Object.assign(new Error(`${syscall} ${code}${detail ? ` ${detail}` : ""}`), { errno, code, syscall });
}

export function _exceptionWithHostPort(
  errno: number,
  syscall: string,
  address?: string,
  port?: number,
  local?: string,
): Error {
  const place = port && port > 0 ? `${address}:${port}` : address;
  const detail = [place, local && `- Local (${local})`].filter(Boolean).join(" ");
  return Object.assign(_errnoException(errno, syscall, detail), { address }, port ? { port } : {});
}

export function convertProcessSignalToExitCode(signal: unknown): number {
  validateOneOf(signal, "signalCode", Object.keys(signals) as SignalName[]);
  return 128 + signals[signal];
}

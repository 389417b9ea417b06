// Reads the arguments of SubtleCrypto's methods as Web IDL says to.

import { nodeError, notSupported } from "../../../internal/errors.ts";
import { DOMException } from "../../../web/standard.ts";
import { viewBytes } from "../../buffer/bytes.ts";
import { isArrayBuffer } from "../../util/types.ts";
import type { Algorithm } from "../algorithms.ts";
import { digestNamed } from "../arguments.ts";
import { USE_A_COMMAND } from "../errors.ts";

export const dataError = (message: string) => new DOMException(message, "DataError");
export const accessError = (message: string) => new DOMException(message, "InvalidAccessError");
export const supportError = (message: string) => new DOMException(message, "NotSupportedError");
export const syntaxError = (message: string) => new DOMException(message, "SyntaxError");
export const operationError = (message = "The operation failed for an operation-specific reason") =>
  new DOMException(message, "OperationError");

export const unrecognized = () => supportError("Unrecognized algorithm name");

const WEB_DIGEST = /^SHA(?:-1|3?-(?:256|384|512))$/i;

export function sourceBytes(value: unknown, subject: string): Uint8Array {
  if (ArrayBuffer.isView(value) || isArrayBuffer(value)) return viewBytes(value);
  const message = `${subject} is not instance of ArrayBuffer, Buffer, TypedArray, or DataView.`;
  throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

/** An algorithm as the caller gave it: a name, or an object with a name and parameters. */
export class Parameters {
  readonly #members: Record<string, unknown>;
  /** In upper case, since names are matched in any. */
  readonly name: string;

  constructor(identifier: unknown) {
    this.#members =
      Object(identifier) === identifier ? (identifier as Record<string, unknown>) : { name: String(identifier) };
    this.name = String(this.required("name")).toUpperCase();
  }

  has(member: string): boolean {
    return this.#members[member] !== undefined;
  }

  required(member: string): unknown {
    if (this.has(member)) return this.#members[member];
    throw nodeError(TypeError, "ERR_MISSING_OPTION", `Failed to normalize algorithm: '${member}' is required.`);
  }

  bytes(member: string, fallback?: Uint8Array): Uint8Array {
    if (fallback && !this.has(member)) return fallback;
    return sourceBytes(this.required(member), `Failed to normalize algorithm: '${member}'`);
  }

  integer(member: string, fallback?: number): number {
    if (fallback !== undefined && !this.has(member)) return fallback;
    const number = Math.trunc(Number(this.required(member)));
    if (number >= 0 && number < 2 ** 32) return number;
    const message = `Failed to normalize algorithm: '${member}' is outside the expected range of 0 to ${2 ** 32 - 1}.`;
    throw nodeError(TypeError, "ERR_OUT_OF_RANGE", message);
  }

  /** The member `hash`, as a key's `algorithm` shows it. */
  hash(): { name: string } {
    const { name } = new Parameters(this.required("hash"));
    if (!WEB_DIGEST.test(name)) throw unrecognized();
    return { name };
  }
}

export function webDigest(hash: { name: string } | undefined): Algorithm {
  if (/^(CSHAKE|TURBOSHAKE|KT)(128|256)$/.test(hash?.name ?? "")) {
    throw notSupported(`The digest ${hash?.name}`, `use createHash("shake256"), or ${USE_A_COMMAND}`);
  }
  if (hash === undefined || !WEB_DIGEST.test(hash.name)) throw unrecognized();
  return digestNamed(hash.name, "hash");
}

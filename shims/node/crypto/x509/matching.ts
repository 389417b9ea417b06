// Whether a certificate is for a host, an address or a mailbox.

import type { X509CheckOptions } from "node:crypto";
import { bindOps } from "../../../internal/core.ts";
import { invalidArgValue, nodeError } from "../../../internal/errors.ts";
import { validateBoolean, validateObject, validateString } from "../../../internal/validate.ts";

const ARGUMENTS = { host: "name", email: "email", address: "ip" };
type Kind = keyof typeof ARGUMENTS;

const ops = bindOps<{ op_x509_find_name(der: Uint8Array, kind: Kind, name: string, flags: number): string | null }>();

/** OpenSSL's `X509_CHECK_FLAG_*`. A switch sets its flag when it does not have its usual value. */
const SUBJECT_FLAGS = new Map(Object.entries({ default: 0, always: 0x1, never: 0x20 }));
const SWITCHES = [
  ["wildcards", true, 0x2],
  ["partialWildcards", true, 0x4],
  ["multiLabelWildcards", false, 0x8],
  ["singleLabelSubdomains", false, 0x10],
] as const;

function flagsOf(options: X509CheckOptions): number {
  validateObject(options, "options");
  const { subject = "default" } = options;
  validateString(subject, "options.subject");
  let flags = SUBJECT_FLAGS.get(subject);
  if (flags === undefined) throw invalidArgValue("options.subject", subject);
  for (const [name, usual, flag] of SWITCHES) {
    const { [name]: value = usual } = options;
    validateBoolean(value, `options.${name}`);
    if (value !== usual) flags |= flag;
  }
  return flags;
}

export function findName(der: Uint8Array, kind: Kind, name: unknown, options: X509CheckOptions): string | undefined {
  validateString(name, ARGUMENTS[kind]);
  const flags = flagsOf(options);
  try {
    return ops.op_x509_find_name(der, kind, name, flags) ?? undefined;
  } catch {
    throw nodeError(TypeError, "ERR_INVALID_ARG_VALUE", kind === "address" ? "Invalid IP" : "Invalid name");
  }
}

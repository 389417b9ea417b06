// The parts of node:crypto that are not implemented: each exists, and throws when called.

import { notSupported } from "../../internal/errors.ts";
import { USE_A_COMMAND } from "./errors.ts";

/** Functions and not arrows, so that `new` and `instanceof` work on them. */
export function absentFunctions(owner: string, names: string[]): Record<string, () => never> {
  const entries = names.map((name) => {
    function absent(): never {
      throw notSupported(`${owner}.${name}`, USE_A_COMMAND);
    }
    return [name, Object.defineProperty(absent, "name", { value: name })];
  });
  return Object.fromEntries(entries);
}

const NEWER_ALGORITHMS = ["argon2", "argon2Sync", "createMac", "getMacs", "encapsulate", "decapsulate"];
const CERTIFICATES = ["Certificate", "parsePKCS12"];
const OPENSSL = ["setEngine", "setFips", "secureHeapUsed"];

export const absent = absentFunctions("crypto", [NEWER_ALGORITHMS, CERTIFICATES, OPENSSL].flat());

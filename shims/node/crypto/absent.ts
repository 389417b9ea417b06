// The parts of node:crypto that are not implemented: each exists, and throws when called.
import { absentFunctions } from "../../internal/absent-module.ts";
import { USE_A_COMMAND } from "./errors.ts";

const NEWER_ALGORITHMS = "argon2 argon2Sync createMac getMacs encapsulate decapsulate";
const CERTIFICATES = "Certificate parsePKCS12";
const OPENSSL = "setEngine setFips secureHeapUsed";

export const absent = absentFunctions("crypto", [NEWER_ALGORITHMS, CERTIFICATES, OPENSSL].join(" "), USE_A_COMMAND);

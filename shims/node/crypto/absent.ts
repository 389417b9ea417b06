// The parts of node:crypto that are not implemented.
import { absentFunctions, newerFunctions } from "../../internal/absent-module.ts";
import { USE_A_COMMAND } from "./errors.ts";

export const absent = {
  ...absentFunctions("crypto", "Certificate setEngine setFips secureHeapUsed", USE_A_COMMAND),
  ...newerFunctions("crypto", "argon2 argon2Sync createMac getMacs encapsulate decapsulate parsePKCS12", USE_A_COMMAND),
};

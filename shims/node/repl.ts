import { absentFunctions } from "../internal/absent-module.ts";

export default {
  REPL_MODE_SLOPPY: Symbol("repl-sloppy"),
  REPL_MODE_STRICT: Symbol("repl-strict"),
  ...absentFunctions("repl", "start writer REPLServer Recoverable isValidSyntax", "evaluate code with node:vm"),
};

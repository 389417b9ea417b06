import { absentFunctions } from "../internal/absent-module.ts";

const absent = absentFunctions("wasi", "WASI", "use the global wasi.run(path, { args, env, stdin })");

// `RunRequest::for_program` calls this. It is here because a configured package may replace the global.
export default Object.defineProperty(absent, Symbol.for("pi-run-code.runGivenProgram"), {
  value: (name: string) => require("../wasi/index.ts").runGivenProgram(name),
});

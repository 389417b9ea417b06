import { absentFunctions } from "../internal/absent-module.ts";

export default absentFunctions("wasi", "WASI");

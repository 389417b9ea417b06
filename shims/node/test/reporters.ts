import { absentFunctions } from "../../internal/absent-module.ts";

export default absentFunctions("test/reporters", "dot junit lcov spec tap");

import { absentFunctions } from "../internal/absent-module.ts";

export default absentFunctions("dgram", "createSocket Socket");

import { absentFunctions } from "../internal/absent-module.ts";

export default { getEnabledCategories: () => undefined, ...absentFunctions("trace_events", "createTracing") };

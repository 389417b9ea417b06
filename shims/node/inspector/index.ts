import { absentFunctions } from "../../internal/absent-module.ts";

export default {
  /** As in Node while no inspector is open. */
  url: () => undefined,
  close: () => undefined,
  ...absentFunctions("inspector", "open waitForDebugger Session"),
};

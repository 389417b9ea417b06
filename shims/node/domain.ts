import { absentFunctions } from "../internal/absent-module.ts";

export default {
  active: null,
  ...absentFunctions("domain", "Domain create createDomain", "use AsyncLocalStorage, or try and catch"),
};

import { absentFunctions } from "../../internal/absent-module.ts";

const WAY_OUT = "check with node:assert, or run the tests in a command, such as await $`node --test`";
const NAMES = "test it describe suite before after beforeEach afterEach run getTestContext";

const functions = absentFunctions("test", NAMES, WAY_OUT);
const variants = absentFunctions("test", "skip todo only expectFailure", WAY_OUT);
for (const name of ["it", "describe", "suite"]) Object.assign(functions[name], variants);

export default Object.assign(functions.test, functions, variants, {
  mock: absentFunctions("test.mock", "fn method getter setter property module reset restoreAll", WAY_OUT),
  snapshot: absentFunctions("test.snapshot", "setDefaultSnapshotSerializers setResolveSnapshotPath", WAY_OUT),
  assert: absentFunctions("test.assert", "register", WAY_OUT),
});

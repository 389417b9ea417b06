import { absentFunctions } from "../../internal/absent-module.ts";

const WAY_OUT = "check with node:assert, or run the tests in a command, such as await $`node --test`";
const NAMES =
  "test it describe suite before after beforeEach afterEach skip todo only expectFailure run getTestContext";

const functions = absentFunctions("test", NAMES, WAY_OUT);

export default Object.assign(functions.test, functions, {
  mock: absentFunctions("test.mock", "fn method getter setter property module reset restoreAll", WAY_OUT),
  snapshot: absentFunctions("test.snapshot", "setDefaultSnapshotSerializers setResolveSnapshotPath", WAY_OUT),
  assert: absentFunctions("test.assert", "register", WAY_OUT),
});

import { absentFunctions } from "../internal/absent-module.ts";

const WAY_OUT = "use the sql.js package, or a command, such as await $`sqlite3 file.db` or await $`node script.js`";

export default { constants: {}, ...absentFunctions("sqlite", "DatabaseSync StatementSync Session backup", WAY_OUT) };

assert.equal(joined("a", "b"), "a/b");

import assert from "node:assert/strict";
import { type Stats, writeFileSync } from "node:fs";
import * as paths from "node:path";
import { join as joined } from "node:path";
import type { Missing } from "no-such-package";
// biome-ignore lint/style/useImportType: under test
import { AlsoMissing } from "no-such-package-either";

import events = require("node:events");

export const typed: Missing | AlsoMissing | Stats = null;
export { EOL } from "node:os";
export * from "node:util";

assert.equal(paths.join, joined);
assert.equal(typeof events.once, "function");
assert.equal(typeof writeFileSync, "function");
assert.equal((await import("node:path")).join, joined);
assert.match(import.meta.url, /^file:/);
assert.throws(() => {
  undeclared = "an import makes the snippet strict";
}, ReferenceError);

import { absentFunctions } from "../internal/absent-module.ts";
import { nodeError } from "../internal/errors.ts";
import os from "../node/os.ts";
import process from "../node/process/index.ts";

const language = new Intl.DateTimeFormat().resolvedOptions().locale;

export class Navigator {
  constructor() {
    throw nodeError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
  }
}

const facts = {
  hardwareConcurrency: os.availableParallelism(),
  language,
  languages: Object.freeze([language]),
  locks: absentFunctions("navigator.locks", "request query", "a run has one thread, so chain promises instead"),
  platform: `${os.type()} ${os.machine()}`,
  userAgent: `Node.js/${Number.parseInt(process.versions.node, 10)}`,
};
for (const [name, value] of Object.entries(facts)) {
  Object.defineProperty(Navigator.prototype, name, { get: () => value, enumerable: true, configurable: true });
}

export const navigator: Navigator = Object.create(Navigator.prototype);

import os from "../node/os.ts";
import process from "../node/process/index.ts";

const language = new Intl.DateTimeFormat().resolvedOptions().locale;

export const navigator = Object.freeze({
  hardwareConcurrency: os.availableParallelism(),
  language,
  languages: Object.freeze([language]),
  platform: `${os.type()} ${os.machine()}`,
  userAgent: `Node.js/${Number.parseInt(process.versions.node, 10)}`,
});

import { EventEmitter } from "../events/index.ts";

/** The `process` object before its members are added, for the parts of it that emit. */
export const events: NodeJS.EventEmitter = new (class process extends EventEmitter {})();

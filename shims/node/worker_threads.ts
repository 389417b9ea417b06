// There is only the main thread, and this module says so.
import { absentFunctions } from "../internal/absent-module.ts";
import { BroadcastChannel, MessageChannel, MessagePort, receiveMessageOnPort } from "../web/ports.ts";
import { isMarkedAsUntransferable, markAsUntransferable } from "../web/untransferable.ts";

const WAY_OUT = "use child_process.fork(), or run that code in a command, such as await $`node script.js`";
const environmentData = new Map<unknown, unknown>();

export default {
  isMainThread: true,
  isInternalThread: false,
  threadId: 0,
  threadName: "",
  parentPort: null,
  workerData: null,
  resourceLimits: {},
  SHARE_ENV: Symbol.for("nodejs.worker_threads.SHARE_ENV"),
  BroadcastChannel,
  MessageChannel,
  MessagePort,
  receiveMessageOnPort,
  isMarkedAsUntransferable,
  markAsUntransferable: (object: unknown) => void markAsUntransferable(object),
  // Packages mark their objects as they make them, so this cannot throw. Cloning does not heed the mark.
  markAsUncloneable: (_object: unknown) => undefined,
  getEnvironmentData: (key: unknown) => environmentData.get(key),
  setEnvironmentData(key: unknown, value?: unknown): void {
    if (value === undefined) environmentData.delete(key);
    else environmentData.set(key, value);
  },
  locks: absentFunctions("worker_threads.locks", "request query", WAY_OUT),
  ...absentFunctions("worker_threads", "Worker moveMessagePortToContext postMessageToThread", WAY_OUT),
};

// There is only the main thread, and this module says so.
import { absentFunctions } from "../internal/absent-module.ts";
import { BroadcastChannel, MessageChannel, MessagePort } from "../web/standard.ts";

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
  getEnvironmentData: (key: unknown) => environmentData.get(key),
  setEnvironmentData(key: unknown, value?: unknown): void {
    if (value === undefined) environmentData.delete(key);
    else environmentData.set(key, value);
  },
  locks: absentFunctions("worker_threads.locks", "request query", WAY_OUT),
  ...absentFunctions("worker_threads", "Worker moveMessagePortToContext postMessageToThread", WAY_OUT),
  ...absentFunctions("worker_threads", "receiveMessageOnPort", 'listen for the "message" event of the port'),
};

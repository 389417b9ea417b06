import { absentFunctions } from "../internal/absent-module.ts";
import { EventEmitter } from "./events/index.ts";

export default Object.assign(new EventEmitter(), {
  isPrimary: true,
  isMaster: true,
  isWorker: false,
  workers: {},
  settings: {},
  SCHED_NONE: 1,
  SCHED_RR: 2,
  schedulingPolicy: 2,
  ...absentFunctions("cluster", "Worker setupPrimary setupMaster fork disconnect", "use child_process.fork()"),
});

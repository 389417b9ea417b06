// The members of `process` that few programs use, which stay out of the snapshot.
import { absentFunctions, newerFunctions } from "../../internal/absent-module.ts";
import { bindOps } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { activeResources } from "../../runtime/loop.ts";
import { finish } from "../../runtime/outcome.ts";
import { writeOutput } from "../../runtime/output.ts";
import fs from "../fs/index.ts";
import util from "../util/index.ts";
import { binding } from "./binding.ts";
import process from "./index.ts";

type Finalizer = (object: object, event: string) => void;

const ops = bindOps<{ op_libc_version(): string }>();

const finalizers = new WeakMap<object, [event: string, listener: () => void][]>();

function finalizeOn(event: string) {
  return (object: object, finalize: Finalizer): void => {
    if (Object(object) !== object)
      throw nodeError(TypeError, "ERR_INVALID_ARG_TYPE", 'The "obj" argument must be an object');
    validateFunction(finalize, "fn");
    const reference = new WeakRef(object);
    const listener = () => {
      const alive = reference.deref();
      if (alive) finalize(alive, event);
    };
    finalizers.set(object, [...(finalizers.get(object) ?? []), [event, listener]]);
    process.once(event, listener);
  };
}

export const rare = {
  loadEnvFile(path = ".env"): void {
    const variables = util.parseEnv(fs.readFileSync(path, "utf8") as string);
    for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
  },
  getActiveResourcesInfo: activeResources,
  // These list libuv's objects, and there are none here. prom-client leaves out four metrics if they are missing.
  _getActiveHandles: (): object[] => [],
  _getActiveRequests: (): object[] => [],
  openStdin: () => process.stdin.resume(),
  reallyExit: (status = 0) => finish({ exit: status & 0xff }),
  _rawDebug: (...args: unknown[]) => writeOutput("error", `${util.format(...args)}\n`),
  finalization: {
    register: finalizeOn("exit"),
    registerBeforeExit: finalizeOn("beforeExit"),
    unregister(object: object): void {
      for (const [event, listener] of finalizers.get(object) ?? []) process.off(event, listener);
      finalizers.delete(object);
    },
  },
  report: {
    /** Only the part by which packages choose between the builds of a program for glibc and for musl. */
    getReport: () => ({
      header: {
        nodejsVersion: process.version,
        arch: process.arch,
        platform: process.platform,
        glibcVersionRuntime: ops.op_libc_version() || undefined,
      },
      sharedObjects: [],
    }),
    ...absentFunctions("process.report", "writeReport"),
  },
  binding,
  ...newerFunctions("process", "execve", "start the program with $ or child_process"),
  ...newerFunctions("process", "threadCpuUsage", "use process.cpuUsage()"),
  ...absentFunctions("process", "setuid setgid seteuid setegid setgroups initgroups", "a run has one user"),
  ...absentFunctions("process", "dlopen"),
};

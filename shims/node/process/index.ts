import { setTimeOrigin } from "ext:deno_web/15_performance.js";
import { isBuiltin, loadBuiltin } from "../../internal/builtins.ts";
import { bindOps } from "../../internal/core.ts";
import { errnoError, invalidArgType, invalidArgValue } from "../../internal/errors.ts";
import { defineLazy } from "../../internal/globals.ts";
import { signals } from "../../internal/system-constants.ts";
import {
  type AnyFunction,
  validateBoolean,
  validateFunction,
  validateString,
  validateUint32,
} from "../../internal/validate.ts";
import { completeLater, nextTick } from "../../runtime/loop.ts";
import { remote } from "../../runtime/remote.ts";
import { commandMask, sendSignal, signalNumber } from "../child_process/signals.ts";
import * as capture from "./capture.ts";
import { events } from "./emitter.ts";
import { env } from "./env.ts";
import { exit, exitCodeProperty } from "./exit.ts";
import { cpuUsage, hrtime, memoryUsage, resourceUsage, uptime } from "./usage.ts";
import { emitWarning } from "./warnings.ts";

const ops = bindOps<{
  op_identity(): { pid: number; ppid: number; uid: number; gid: number; groups: number[] };
  op_v8_version(): string;
  op_architecture(): string;
  op_umask(mask: number): number;
  op_restart_clock(): void;
}>();

/** The release of Node whose behaviour the shims follow. */
const NODE_VERSION = "26.0.0";
const ARCHITECTURES: Record<string, string> = { x86_64: "x64", aarch64: "arm64" };
/** Their default action is not to end the process. */
const HARMLESS_SIGNALS = new Set([0, signals.SIGCHLD, signals.SIGCONT, signals.SIGURG, signals.SIGWINCH]);

const stdio = (): typeof import("./stdio.ts") => require("./stdio.ts");
let directory = "/";
let args: string[] = [];

function kill(pid: number, signal: string | number = "SIGTERM"): true {
  if (Number(pid) !== (pid | 0)) throw invalidArgType("pid", "number", pid);
  const number = signalNumber(signal);
  if (Number(pid) !== process.pid) {
    const failure = sendSignal(Number(pid), number);
    if (failure) throw errnoError(failure, "kill");
    return true;
  }
  const name = Object.entries(signals).find(([name, known]) => known === number && events.listenerCount(name))?.[0];
  if (name) completeLater(() => events.emit(name, name, number));
  else if (!HARMLESS_SIGNALS.has(number)) exit(128 + number);
  return true;
}

function umask(mask?: number | string): number {
  if (typeof mask === "string" && !/^[0-7]+$/.test(mask)) {
    throw invalidArgValue("mask", mask, "must be a 32-bit unsigned integer or an octal string");
  }
  const number = typeof mask === "string" ? Number.parseInt(mask, 8) : mask;
  if (number !== undefined) validateUint32(number, "mask");
  const before = ops.op_umask(number ?? 0);
  if (number === undefined) ops.op_umask(before);
  else commandMask.value = number;
  return before;
}

function callRefMethod(handle: unknown, name: "ref" | "unref"): void {
  const method = Object(handle)[Symbol.for(`nodejs.${name}`)] ?? Object(handle)[name];
  if (typeof method === "function") method.call(handle);
}

const RARE_MEMBERS =
  `loadEnvFile getActiveResourcesInfo openStdin reallyExit _rawDebug finalization report binding execve
  threadCpuUsage setuid setgid seteuid setegid setgroups initgroups dlopen _getActiveHandles
  _getActiveRequests`.split(/\s+/);

const ARCH = ARCHITECTURES[ops.op_architecture()] ?? ops.op_architecture();

const members = {
  title: "pi-run-code",
  version: `v${NODE_VERSION}`,
  // Packages read `openssl` to learn whether there is a `crypto` module, and which generation of it.
  versions: { node: NODE_VERSION, v8: ops.op_v8_version(), openssl: "3.5.0", uv: "1.52.0", modules: "147" },
  release: { name: "node" },
  arch: ARCH,
  platform: "linux",
  features: {
    cached_builtins: true,
    debug: false,
    dtls: false,
    inspector: false,
    ipv6: true,
    openssl_is_boringssl: false,
    quic: false,
    require_module: true,
    tls: true,
    tls_alpn: true,
    tls_ocsp: false,
    tls_sni: true,
    typescript: "transform",
    uv: true,
  },
  debugPort: 9229,
  config: Object.freeze({
    variables: Object.freeze({ host_arch: ARCH, target_arch: ARCH, v8_enable_i18n_support: 1 }),
  }),
  allowedNodeEnvironmentFlags: new Set<string>(),
  sourceMapsEnabled: true,
  env,
  argv: [] as string[],
  argv0: "node",
  execArgv: [],
  cwd: () => directory,
  chdir(path: string): void {
    validateString(path, "directory");
    directory = require("../fs/chdir.ts").changeDirectory(path);
  },
  nextTick(callback: AnyFunction, ...args: never[]): void {
    validateFunction(callback, "callback");
    nextTick(callback, ...args);
  },
  exit,
  abort: () => exit(128 + signals.SIGABRT),
  kill,
  umask,
  emitWarning,
  hrtime,
  uptime,
  cpuUsage,
  memoryUsage,
  resourceUsage,
  availableMemory: (): number => require("../os.ts").default.freemem(),
  constrainedMemory: () => 0,
  getuid: () => (remote.current ?? ops.op_identity()).uid,
  geteuid: () => (remote.current ?? ops.op_identity()).uid,
  getgid: () => (remote.current ?? ops.op_identity()).gid,
  getegid: () => (remote.current ?? ops.op_identity()).gid,
  getgroups: () => ops.op_identity().groups,
  getBuiltinModule(id: string): unknown {
    validateString(id, "id");
    return isBuiltin(id) ? loadBuiltin(id) : undefined;
  },
  ref: (handle: unknown) => callRefMethod(handle, "ref"),
  unref: (handle: unknown) => callRefMethod(handle, "unref"),
  setUncaughtExceptionCaptureCallback: capture.setUncaughtExceptionCaptureCallback,
  addUncaughtExceptionCaptureCallback: capture.addUncaughtExceptionCaptureCallback,
  hasUncaughtExceptionCaptureCallback: capture.hasUncaughtExceptionCaptureCallback,
  setSourceMapsEnabled(enabled: boolean): void {
    validateBoolean(enabled, "enabled");
    Object.assign(process, { sourceMapsEnabled: enabled });
  },
} satisfies Partial<Record<keyof NodeJS.Process, unknown>>;

// Widened to Node's type, with the `emit` of any emitter.
const process = Object.assign(events, members) as unknown as NodeJS.Process & NodeJS.EventEmitter;
Object.defineProperties(process, { exitCode: exitCodeProperty, [Symbol.toStringTag]: { value: "process" } });
defineLazy(process, {
  stdout: () => stdio().outputStream("stdout"),
  stderr: () => stdio().outputStream("stderr"),
  stdin: () => stdio().inputStream(),
  ...Object.fromEntries(RARE_MEMBERS.map((name) => [name, () => require("./rare.ts").rare[name]])),
});

export function beginProcess(scriptAndArguments: string[]): void {
  args = scriptAndArguments;
  ops.op_restart_clock();
  setTimeOrigin();
}

/** Reading `process.argv` would also search the `PATH` for Node. */
export function scriptArguments(): string[] {
  return args.slice(1);
}

export function prepareProcess(cwd: string): void {
  directory = cwd;
  if ("PWD" in env) env.PWD = cwd;
  // Not at snapshot time, where a package that reads them would fix their values.
  defineLazy(process, {
    pid: () => ops.op_identity().pid,
    ppid: () => ops.op_identity().ppid,
    execPath: () => require("../../zx/programs.ts").findProgram("node") ?? "node",
    argv: () => [process.execPath, ...args],
  });
}

export default process;

import type { UserInfo } from "node:os";
import { bindOps } from "../internal/core.ts";
import { nodeError, notSupported } from "../internal/errors.ts";
import { describeErrno, errno, signals } from "../internal/system-constants.ts";
import { validateInt32 } from "../internal/validate.ts";
import { remote } from "../runtime/remote.ts";
import { Buffer } from "./buffer/index.ts";
import { availableMemory, cpus, networkInterfaces } from "./os/kernel-tables.ts";
import process from "./process/index.ts";

const ops = bindOps<{
  op_os_names(): Record<"system" | "host" | "release" | "version" | "machine", string>;
  op_os_load(): { uptimeSeconds: number; loadAverages: number[]; totalBytes: number; freeBytes: number };
  op_os_parallelism(): number;
  op_os_account(): { uid: number; gid: number } & Record<"username" | "homedir" | "shell", string | null>;
  op_os_priority(pid: number): [errno: number, priority: number];
  op_os_set_priority(priority: number): number;
}>();

const table = <T extends object>(entries: T): T => Object.assign(Object.create(null), entries);

const constants = table({
  UV_UDP_REUSEADDR: 4,
  dlopen: table({ RTLD_LAZY: 1, RTLD_NOW: 2, RTLD_GLOBAL: 256, RTLD_LOCAL: 0, RTLD_DEEPBIND: 8 }),
  errno: table(errno),
  signals: Object.freeze(table(signals)),
  priority: table({
    PRIORITY_LOW: 19,
    PRIORITY_BELOW_NORMAL: 10,
    PRIORITY_NORMAL: 0,
    PRIORITY_ABOVE_NORMAL: -7,
    PRIORITY_HIGH: -14,
    PRIORITY_HIGHEST: -20,
  }),
});

function osError(number: number, syscall: string): Error {
  const [code, message] = describeErrno(number);
  const text = `A system error occurred: ${syscall} returned ${code} (${message})`;
  const info = { errno: -number, code, message, syscall };
  const error = Object.assign(nodeError(Error, "ERR_SYSTEM_ERROR", text), { info, errno: -number, syscall });
  return Object.defineProperty(error, "name", { value: "SystemError", writable: true, configurable: true });
}

function getPriority(pid = 0): number {
  validateInt32(pid, "pid");
  const [failure, priority] = ops.op_os_priority(pid);
  if (failure) throw osError(failure, "uv_os_getpriority");
  return priority;
}

function setPriority(pidOrPriority: number, priorityOfPid?: number): void {
  const [pid, priority] = priorityOfPid === undefined ? [0, pidOrPriority] : [pidOrPriority, priorityOfPid];
  validateInt32(pid, "pid");
  validateInt32(priority, "priority", constants.priority.PRIORITY_HIGHEST, constants.priority.PRIORITY_LOW);
  if (pid !== 0 && pid !== process.pid) {
    throw notSupported("os.setPriority for another process", "run the `nice` or `renice` command");
  }
  const failure = ops.op_os_set_priority(priority);
  if (failure) throw osError(failure, "uv_os_setpriority");
}

function userInfo(options?: { encoding?: string }): UserInfo<string | Buffer> {
  const encoding = options?.encoding;
  const account = remote.current ? { ...remote.current, shell: null } : ops.op_os_account();
  // An account from a directory service is not in /etc/passwd, but its login sets these.
  const username = account.username ?? process.env.USER;
  const homedir = account.homedir ?? process.env.HOME;
  const shell = account.shell ?? process.env.SHELL;
  if (username === undefined || homedir === undefined) throw osError(errno.ENOENT, "uv_os_get_passwd");
  const encode = (text: string) => {
    if (encoding === "buffer") return Buffer.from(text);
    return encoding && Buffer.isEncoding(encoding) ? Buffer.from(text).toString(encoding) : text;
  };
  const { uid, gid } = account;
  return table({ uid, gid, username: encode(username), homedir: encode(homedir), shell: shell ? encode(shell) : null });
}

function tmpdir(): string {
  const { TMPDIR, TMP, TEMP } = process.env;
  return (TMPDIR || TMP || TEMP || "/tmp").replace(/(?<=.)\/$/, "");
}

/** The functions that also stand for their result in a template, as in `${os.hostname}`. */
const queries = {
  arch: () => process.arch,
  availableParallelism: () => ops.op_os_parallelism(),
  endianness: () => (new Uint8Array(Uint16Array.of(1).buffer)[0] === 1 ? "LE" : "BE"),
  freemem: () => availableMemory() ?? ops.op_os_load().freeBytes,
  homedir: () => process.env.HOME ?? (userInfo().homedir as string),
  hostname: () => remote.current?.hostname ?? ops.op_os_names().host,
  machine: () => ops.op_os_names().machine,
  platform: () => process.platform,
  release: () => ops.op_os_names().release,
  tmpdir,
  totalmem: () => ops.op_os_load().totalBytes,
  type: () => ops.op_os_names().system,
  uptime: () => ops.op_os_load().uptimeSeconds,
  version: () => ops.op_os_names().version,
} satisfies Partial<typeof import("node:os")>;

for (const query of Object.values(queries)) Object.assign(query, { [Symbol.toPrimitive]: () => query() });

const os = {
  ...queries,
  cpus,
  getPriority,
  loadavg: () => ops.op_os_load().loadAverages.map((load) => Math.round(load * 100) / 100),
  networkInterfaces,
  setPriority,
  userInfo,
  constants,
  EOL: "\n",
  devNull: "/dev/null",
};

const readOnly = { writable: false };
export default Object.defineProperties(os, { constants: readOnly, EOL: readOnly, devNull: readOnly });

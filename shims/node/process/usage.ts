// Clocks and meters.
import { bindOps, core } from "../../internal/core.ts";
import { validateArray } from "../../internal/validate.ts";
import { now } from "../../runtime/loop.ts";
import { performance } from "../../web/standard.ts";

const ops = bindOps<{ op_resource_usage(): number[] }>();

const USAGE_FIELDS = [
  "userCPUTime",
  "systemCPUTime",
  "maxRSS",
  "sharedMemorySize",
  "unsharedDataSize",
  "unsharedStackSize",
  "minorPageFault",
  "majorPageFault",
  "swappedOut",
  "fsRead",
  "fsWrite",
  "ipcSent",
  "ipcReceived",
  "signalsCount",
  "voluntaryContextSwitches",
  "involuntaryContextSwitches",
] as const satisfies (keyof NodeJS.ResourceUsage)[];

export function resourceUsage(): NodeJS.ResourceUsage {
  const counts = ops.op_resource_usage();
  const entries = USAGE_FIELDS.map((field, index) => [field, counts[index]]);
  return Object.fromEntries(entries);
}

export function cpuUsage(before: NodeJS.CpuUsage = { user: 0, system: 0 }): NodeJS.CpuUsage {
  const { userCPUTime, systemCPUTime } = resourceUsage();
  return { user: userCPUTime - before.user, system: systemCPUTime - before.system };
}

/** The peak: the present figure is in `/proc`, which a run may not be able to read. */
const rss = () => resourceUsage().maxRSS * 1024;

export function memoryUsage(): NodeJS.MemoryUsage {
  const { heapTotal, heapUsed, external } = core.memoryUsage();
  return { rss: rss(), heapTotal, heapUsed, external, arrayBuffers: external };
}
memoryUsage.rss = rss;

export function hrtime(since: [number, number] = [0, 0]): [number, number] {
  validateArray(since, "time");
  const elapsed = hrtime.bigint() - BigInt(since[0]) * 1_000_000_000n - BigInt(since[1]);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}
hrtime.bigint = () => BigInt(Math.round(now() * 1e6));

export const uptime = (): number => performance.now() / 1000;

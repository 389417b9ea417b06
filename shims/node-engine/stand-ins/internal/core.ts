import { Buffer } from "node:buffer";
import { types } from "node:util";
import { callOp } from "../../lane.ts";

export const core = { encode: (text: string) => Buffer.from(text), isNativeError: types.isNativeError };

/** Taken before the shims replace it. */
export const nodesStackFormat = Error.prepareStackTrace;

const TRANSPILED = /\.([cm]?ts|[jt]sx)($|[?#])/;
const { cpuUsage, resourceUsage } = process;
const idle = { cpu: cpuUsage(), peakKilobytes: resourceUsage().maxRSS };

function used() {
  const { user, system } = cpuUsage(idle.cpu);
  const microseconds = user + system;
  const cpu = { secs: Math.floor(microseconds / 1e6), nanos: (microseconds % 1e6) * 1000 };
  return { cpu, peak_resident_bytes: (resourceUsage().maxRSS - idle.peakKilobytes) * 1024 };
}

function originalPosition(name: string, line: number, column: number) {
  return TRANSPILED.test(name) ? callOp<object | null>("original_position", name, line, column) : null;
}

function callerPlace() {
  const { prepareStackTrace } = Error;
  Error.prepareStackTrace = (_, sites) => sites;
  const sites = new Error().stack as unknown as NodeJS.CallSite[];
  Error.prepareStackTrace = prepareStackTrace;
  const site = sites.find((site) => !/^(ext:|node:|$)/.test(site.getFileName() ?? ""));
  if (!site) return null;
  // `stack.ts` has mapped the position already.
  return { name: site.getScriptNameOrSourceURL() ?? "", line: site.getLineNumber(), column: site.getColumnNumber() };
}

/** The ops that need more, or less, than a call to the worker. */
const local: Record<string, unknown> = {
  op_finish: (outcome: unknown) => callOp("finish", outcome, used()),
  op_original_position: originalPosition,
  op_caller_place: callerPlace,
  // The worker forgets before each lookup.
  op_forget_resolutions() {},
  // Nothing has more than Node.js.
  op_meet_lack: () => false,
  // `denials.ts` has explained it already.
  op_explain_missing_file() {},
};

export function bindOps<Ops>(): Ops {
  const remote = (name: string) => callOp.bind(undefined, name.slice("op_".length));
  return new Proxy(local, { get: (_, name: string) => local[name] ?? remote(name) }) as Ops;
}

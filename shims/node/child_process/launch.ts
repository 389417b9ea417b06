import { bindOps } from "../../internal/core.ts";
import { denialError } from "../../internal/denial.ts";
import { errnoError } from "../../internal/errors.ts";
import { signalName } from "../../internal/system-constants.ts";
import type { ExitStatus } from "../../runtime/events.ts";
import { watchCommand } from "../../runtime/walls.ts";
import type { Invocation } from "./options.ts";
import { type Answer, commandMask } from "./signals.ts";
import type { Slot } from "./stdio.ts";

type Source = { pipe: number } | { file: number };

interface Command extends Pick<Invocation, "program" | "argv" | "cwd" | "env"> {
  stdio: boolean[];
  umask?: number;
}

const ops = bindOps<{ op_spawn(command: Command, sources: Source[], label: string): Answer }>();

/** Starts that have been put off. They go first, so that commands start in the order of their calls. */
export const postponed = new Set<() => void>();

export function launchPostponed(): void {
  for (const start of postponed) start();
}

function sourcesOf(slot: Slot): Source[] {
  if (slot.kind === "null") return [];
  return [slot.kind === "file" ? { file: slot.fd } : { pipe: slot.theirs.id }];
}

/** These tell a Node process where its channel is. */
function channelVariables({ options }: Invocation, slots: Slot[]): [string, string][] {
  const fd = slots.findIndex((slot) => slot.kind === "ipc");
  if (fd < 0) return [];
  return Object.entries({ NODE_CHANNEL_FD: `${fd}`, NODE_CHANNEL_SERIALIZATION_MODE: options.serialization ?? "json" });
}

/** Gives the process's id, or the error that Node would. */
export function launch(invocation: Invocation, slots: Slot[], call: string): number | NodeJS.ErrnoException {
  const { program, argv, cwd, label } = invocation;
  const env = [...invocation.env, ...channelVariables(invocation, slots)];
  const stdio = slots.map((slot) => slot.kind !== "null");
  const answer = ops.op_spawn(
    { program, argv, cwd, env, stdio, umask: commandMask.value },
    slots.flatMap(sourcesOf),
    label,
  );
  for (const slot of slots) if ("ours" in slot) slot.theirs.close();
  if ("Ok" in answer) {
    const outputs = slots.slice(1, 3).flatMap((slot) => ("ours" in slot ? [slot.ours] : []));
    watchCommand(label, cwd, outputs);
    return answer.Ok;
  }
  const syscall = `${call} ${program}`;
  const error = "errno" in answer.Err ? errnoError(answer.Err.errno, syscall) : denialError(answer.Err.denied, syscall);
  return Object.assign(error, { path: program, spawnargs: argv.slice(1) });
}

export function codeAndSignal(status: ExitStatus): [code: number | null, signal: NodeJS.Signals | null] {
  if ("code" in status) return [status.code, null];
  return [null, signalName(status.signal) ?? (`SIG${status.signal}` as NodeJS.Signals)];
}

// Turns the `stdio` option into what each of a command's descriptors will be.
import type { Readable, Writable } from "node:stream";
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import type { Level } from "../../runtime/output.ts";
import { Pipe } from "../../runtime/pipe.ts";
import { PipeStream } from "../../runtime/pipe-stream.ts";

export type Slot =
  | { kind: "null" }
  /** The snippet gets the other end. */
  | { kind: "pipe"; ours: Pipe; theirs: Pipe }
  /** What the command writes becomes the run's own output. */
  | { kind: "output"; ours: Pipe; theirs: Pipe; level: Level }
  /** The channel of messages to a Node process. */
  | { kind: "ipc"; ours: Pipe; theirs: Pipe }
  | { kind: "shared pipe"; theirs: Pipe }
  | { kind: "file"; fd: number };

export const STDIO_SHORTHANDS: readonly unknown[] = ["pipe", "overlapped", "ignore", "inherit"];

function descriptorSlot(fd: number): Slot {
  if (fd !== 1 && fd !== 2) return { kind: "file", fd };
  return { kind: "output", level: fd === 1 ? "log" : "error", ...Pipe.pair("read") };
}

function slot(wanted: unknown, index: number): Slot {
  const choice = wanted ?? (index < 3 ? "pipe" : "ignore");
  if (choice === "ignore") return { kind: "null" };
  if (choice === "inherit") return descriptorSlot(index);
  if (choice === "ipc") return { kind: "ipc", ...Pipe.pair("duplex") };
  if (choice === "pipe" || choice === "overlapped") {
    return { kind: "pipe", ...Pipe.pair(index === 0 ? "write" : index < 3 ? "read" : "duplex") };
  }
  const fd = typeof choice === "object" ? (choice as Partial<(Readable | Writable) & { fd: unknown }>).fd : choice;
  if (typeof fd === "number") return descriptorSlot(fd);
  if (choice instanceof PipeStream) return { kind: "shared pipe", theirs: PipeStream.handOver(choice) };
  if (typeof choice !== "string") throw invalidArgValue("stdio", choice);
  const message = `Asynchronous forks do not support Buffer, TypedArray, DataView or string input: '${choice}'`;
  throw nodeError(TypeError, "ERR_INVALID_SYNC_FORK_INPUT", message);
}

export function openSlots(stdio: unknown = "pipe"): Slot[] {
  if (!STDIO_SHORTHANDS.includes(stdio) && !Array.isArray(stdio)) throw invalidArgValue("stdio", stdio);
  const choices: unknown[] = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio];
  if (choices.indexOf("ipc") !== choices.lastIndexOf("ipc")) {
    throw nodeError(Error, "ERR_IPC_ONE_PIPE", "Child process can have only one IPC pipe");
  }
  const slots: Slot[] = [];
  try {
    for (let index = 0; index < Math.max(3, choices.length); index++) slots.push(slot(choices[index], index));
  } catch (error) {
    closeSlots(slots);
    throw error;
  }
  return slots;
}

export function closeSlots(slots: Slot[]): void {
  for (const slot of slots) {
    if (!("ours" in slot)) continue;
    slot.ours.close();
    slot.theirs.close();
  }
}

// Turns the `stdio` option into what each of a command's descriptors will be.
import type { Readable, Writable } from "node:stream";
import { invalidArgValue, notSupported } from "../../internal/errors.ts";
import type { Level } from "../../runtime/output.ts";
import { Pipe } from "../../runtime/pipe.ts";
import { PipeStream } from "../../runtime/pipe-stream.ts";

export type Slot =
  | { kind: "null" }
  /** The snippet gets the other end. */
  | { kind: "pipe"; ours: Pipe; theirs: Pipe }
  /** What the command writes becomes the run's own output. */
  | { kind: "output"; ours: Pipe; theirs: Pipe; level: Level }
  | { kind: "shared pipe"; theirs: Pipe }
  | { kind: "file"; fd: number };

function descriptorSlot(fd: number): Slot {
  if (fd !== 1 && fd !== 2) return { kind: "file", fd };
  return { kind: "output", level: fd === 1 ? "log" : "error", ...Pipe.pair("read") };
}

function slot(wanted: unknown, index: number): Slot {
  const choice = wanted ?? (index < 3 ? "pipe" : "ignore");
  if (choice === "ignore") return { kind: "null" };
  if (choice === "inherit") return descriptorSlot(index);
  if (choice === "ipc") throw notSupported("an IPC channel to a command", "talk to it over stdin and stdout");
  if (choice === "pipe" || choice === "overlapped") {
    return { kind: "pipe", ...Pipe.pair(index === 0 ? "write" : index < 3 ? "read" : "duplex") };
  }
  const fd = typeof choice === "object" ? (choice as Partial<(Readable | Writable) & { fd: unknown }>).fd : choice;
  if (typeof fd === "number") return descriptorSlot(fd);
  if (choice instanceof PipeStream) return { kind: "shared pipe", theirs: PipeStream.handOver(choice) };
  throw invalidArgValue("stdio", choice);
}

export function openSlots(stdio: unknown = "pipe"): Slot[] {
  const isShorthand = ["pipe", "overlapped", "ignore", "inherit"].includes(stdio as string);
  if (!isShorthand && !Array.isArray(stdio)) throw invalidArgValue("stdio", stdio);
  const choices: unknown[] = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio];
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

import type { SpawnSyncReturns } from "node:child_process";
import { bindOps } from "../../internal/core.ts";
import { errnoError, invalidArgType, nodeError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { channel, type ExitStatus, receiveEvents } from "../../runtime/events.ts";
import { now } from "../../runtime/loop.ts";
import { writeOutput } from "../../runtime/output.ts";
import type { Pipe } from "../../runtime/pipe.ts";
import { Buffer } from "../buffer/index.ts";
import { countEarlierExits } from "./exits.ts";
import { codeAndSignal, launch, launchPostponed } from "./launch.ts";
import { type Invocation, type Options, textEncoding, validateMaxBuffer } from "./options.ts";
import { sendSignal, signalNumber } from "./signals.ts";
import { closeSlots, openSlots, type Slot } from "./stdio.ts";

const ops = bindOps<{ op_block_until_ready(toRead: Uint32Array, toWrite: Uint32Array, timeoutMs: number): void }>();

export const DEFAULT_MAX_BUFFER = 1024 * 1024;

type Output = Buffer | string | null;
export type SyncResult = Omit<SpawnSyncReturns<Output | undefined>, "output"> & { output: Output[] | null };

function inputBytes({ input, encoding }: Options): Uint8Array | undefined {
  if (input === undefined || input === null) return undefined;
  if (ArrayBuffer.isView(input)) return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
  if (typeof input === "string") return Buffer.from(input, textEncoding(encoding));
  throw invalidArgType("options.stdio[0]", ["Buffer", "TypedArray", "DataView", "string"], input);
}

/** Gives what is left to write, and closes the pipe when that is nothing. */
function feed(stdin: Pipe, input: Uint8Array): Uint8Array {
  let rest = input.subarray(input.length);
  try {
    if (input.length > 0) rest = input.subarray(stdin.write(input));
  } catch {
    // The command need not read all of its input.
  }
  if (rest.length === 0) stdin.close();
  return rest;
}

/** Blocks until the command has ended and its outputs are closed. Gives an errno if it had to be stopped. */
function pump(pid: number, slots: Slot[], chunks: Uint8Array[][], input: Uint8Array, options: Options) {
  const deadline = options.timeout ? now() + options.timeout : Number.POSITIVE_INFINITY;
  const stdin = slots[0].kind === "pipe" ? slots[0].ours : undefined;
  let room = options.maxBuffer ?? DEFAULT_MAX_BUFFER;
  let rest = input;
  let status: ExitStatus | undefined;
  let stoppedFor: number | undefined;
  let earlierExits = countEarlierExits(pid);
  for (;;) {
    if (stdin && !stdin.closed) rest = feed(stdin, rest);
    const toRead = [channel.id];
    for (const [index, slot] of slots.entries()) {
      if (!("ours" in slot) || slot.ours === stdin || slot.ours.closed) continue;
      const bytes = slot.ours.read();
      if (bytes === null) slot.ours.close();
      else toRead.push(slot.ours.id);
      if (bytes && slot.kind === "output") writeOutput(slot.level, bytes);
      if (bytes && slot.kind === "pipe") {
        chunks[index].push(bytes);
        room -= bytes.length;
      }
    }
    receiveEvents(({ exited }) => {
      if (exited?.pid !== pid || earlierExits-- > 0) return false;
      status = exited.status;
      return true;
    });
    if (stoppedFor === undefined && (room < 0 || now() >= deadline)) {
      stoppedFor = room < 0 ? errno.ENOBUFS : errno.ETIMEDOUT;
      if (!status) sendSignal(pid, signalNumber(options.killSignal ?? "SIGTERM"));
      closeSlots(slots);
      continue;
    }
    if (status && toRead.length === 1) return { status, stoppedFor };
    const toWrite = stdin && !stdin.closed ? [stdin.id] : [];
    const wait = stoppedFor === undefined ? deadline - now() : Number.POSITIVE_INFINITY;
    ops.op_block_until_ready(Uint32Array.from(toRead), Uint32Array.from(toWrite), wait);
  }
}

export function runSync(invocation: Invocation): SyncResult {
  const { options, program, argv } = invocation;
  validateMaxBuffer(options);
  const input = inputBytes(options);
  if (Array.isArray(options.stdio) && options.stdio.includes("ipc")) {
    throw nodeError(Error, "ERR_IPC_SYNC_FORK", "IPC cannot be used with synchronous forks");
  }
  launchPostponed();
  const slots = openSlots(options.stdio ?? undefined);
  try {
    if (input && slots[0].kind !== "pipe")
      closeSlots(slots.splice(0, 1, ...openSlots(["pipe", "ignore", "ignore"]).slice(0, 1)));
    const pid = launch(invocation, slots, "spawnSync");
    if (typeof pid !== "number") {
      return { error: pid, status: null, signal: null, output: null, pid: 0, stdout: undefined, stderr: undefined };
    }
    const chunks = slots.map((): Uint8Array[] => []);
    const ending = pump(pid, slots, chunks, input ?? new Uint8Array(), options);
    const output = slots.map((slot, index) => {
      if (index === 0 || slot.kind !== "pipe") return null;
      const bytes = Buffer.concat(chunks[index]);
      return options.encoding && options.encoding !== "buffer" ? bytes.toString(options.encoding) : bytes;
    });
    const [status, signal] = codeAndSignal(ending.status);
    const result: SyncResult = { status, signal, output, pid, stdout: output[1], stderr: output[2] };
    if (ending.stoppedFor === undefined) return result;
    const error = errnoError(ending.stoppedFor, `spawnSync ${program}`);
    return { error: Object.assign(error, { path: program, spawnargs: argv.slice(1) }), ...result };
  } finally {
    closeSlots(slots);
  }
}

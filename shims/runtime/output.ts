import { bindOps, core } from "../internal/core.ts";

export type Level = "log" | "info" | "debug" | "warn" | "error";

const ops = bindOps<{
  op_output(level: number, bytes: Uint8Array): void;
  op_note(text: string): void;
}>();

const LEVELS: readonly Level[] = ["log", "info", "debug", "warn", "error"];

interface Writer {
  write(text: string): unknown;
}

const streams: { stdout?: Writer; stderr?: Writer } = {};
const originalWrites = new WeakSet<Writer["write"]>();
const notes = new Set<string>();
let printed = false;
let hadAside = false;

/** The output has left the worker when this returns. */
export function writeOutput(level: Level, output: string | Uint8Array): void {
  if (output.length === 0) return;
  printed = true;
  ops.op_output(LEVELS.indexOf(level), typeof output === "string" ? core.encode(output) : output);
}

export function hasPrinted(): boolean {
  return printed;
}

/** What `write` prints does not displace the last expression as the result. */
export function asAside(write: () => void): void {
  const before = printed;
  write();
  printed = before;
  hadAside = true;
}

export function hasAsides(): boolean {
  return hadAside;
}

export function forgetOutput(): void {
  printed = false;
}

/** Tells the caller, once, something that the runtime did. */
export function note(text: string): void {
  if (!notes.has(text)) ops.op_note(text);
  notes.add(text);
}

export function registerStream(name: keyof typeof streams, stream: Writer): void {
  streams[name] = stream;
  originalWrites.add(stream.write);
}

/** Where the console must write instead, if the snippet has replaced that stream's `write`. */
export function replacedWriter(level: Level): ((text: string) => void) | undefined {
  const stream = level === "warn" || level === "error" ? streams.stderr : streams.stdout;
  return stream && !originalWrites.has(stream.write) ? (text) => stream.write(text) : undefined;
}

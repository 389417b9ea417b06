// Calls the worker's ops from Node.js: a line of JSON each way. `runtime/worker/src/node_engine` answers.
import { Buffer } from "node:buffer";
import fs from "node:fs";

/** This thread's descriptor, which the bundler fills in. */
declare const LANE: number;

/** The worker writes a byte here when an event waits. */
export const DOORBELL = 5;

// Kept, since a snippet may replace them.
const { readSync, writeSync } = fs;
const { stringify, parse } = JSON;
const NEWLINE = 10;
const buffer = Buffer.allocUnsafe(64 * 1024);
/** True from a request to its answer. A stack overflow can come between the two. */
let isOwedAnswer = false;

/** The worker has gone, so the run is over, and the init is about to kill this process. */
function waitForTheEnd(): never {
  for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function transfer(attempt: () => number): number {
  for (;;) {
    try {
      return attempt() || waitForTheEnd();
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === "EPIPE" || code === "ECONNRESET") waitForTheEnd();
      if (code !== "EINTR") throw error;
    }
  }
}

function readAnswer(): string {
  const chunks: Buffer[] = [];
  while (isOwedAnswer) {
    const count = transfer(() => readSync(LANE, buffer, 0, buffer.length, null));
    isOwedAnswer = buffer[count - 1] !== NEWLINE;
    chunks.push(Buffer.from(buffer.subarray(0, count)));
  }
  return Buffer.concat(chunks).toString();
}

function encodeArgument(argument: unknown): string {
  if (argument instanceof Uint8Array) {
    return `"${Buffer.from(argument.buffer, argument.byteOffset, argument.length).toString("base64")}"`;
  }
  return stringify(argument ?? null, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}

export function callOp<Answer>(name: string, ...args: unknown[]): Answer {
  if (isOwedAnswer) readAnswer();
  const request = Buffer.from(`{"${name}":[${args.map(encodeArgument).join()}]}\n`);
  for (let sent = 0; sent < request.length; ) sent += transfer(() => writeSync(LANE, request, sent));
  isOwedAnswer = true;
  const answer: { Ok: Answer } | { Err: string } = parse(readAnswer());
  if ("Err" in answer) throw new Error(answer.Err);
  return answer.Ok;
}

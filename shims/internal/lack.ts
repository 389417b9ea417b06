// What happens when a snippet meets something that the isolate lacks and Node.js has.
import { bindOps } from "./core.ts";

const ops = bindOps<{ op_meet_lack(stack: string): boolean }>();
const PACKAGE = /\/node_modules\/(?:@[^/]+\/)?[^/]+\//g;
const ADVICE = 'Pass engine: "node" to run this snippet on Node.js, in the same sandbox.';

/** The errors for which another call could have Node.js. */
const lacks: Error[] = [];
const MAX_REMEMBERED = 20;

/** Gives the error back, unless the run starts again on Node.js. */
export function lacking<Thrown extends Error>(error: Thrown): Thrown {
  if (ops.op_meet_lack(String(error.stack)) && lacks.push(error) > MAX_REMEMBERED) lacks.shift();
  return error;
}

/** Completes the message of an uncaught error that comes of a lack. A package may have caught that, and thrown its own. */
export function explainLack(errors: unknown[], message: string): string {
  const stacks = errors.map((error) => (error instanceof Error ? error.stack : "")).join();
  const isBehind = (lack: Error) =>
    errors.includes(lack) || (String(lack.stack).match(PACKAGE) ?? []).some((directory) => stacks.includes(directory));
  const lack = lacks.findLast(isBehind);
  if (!lack) return message;
  return message.startsWith(lack.message)
    ? `${message}\n${ADVICE}`
    : `${lack.message}\n${ADVICE}\nIt led to: ${message}`;
}

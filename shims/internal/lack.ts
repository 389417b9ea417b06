// What happens when a snippet meets something that the isolate lacks and Node.js has.
import { bindOps } from "./core.ts";

const ops = bindOps<{ op_meet_lack(stack: string): boolean }>();
const PACKAGE = /\/node_modules\/(?:@[^/]+\/)?[^/]+\//g;
const ADVICE = 'Pass engine: "node" to run this snippet on Node.js, in the same sandbox.';

/** The errors for which another call could have Node.js. */
const lacks: Error[] = [];
const MAX_REMEMBERED = 20;
let isExplained = false;

/** Gives the error back, unless the run starts again on Node.js. */
export function lacking<Thrown extends Error>(error: Thrown): Thrown {
  if (ops.op_meet_lack(String(error.stack)) && lacks.push(error) > MAX_REMEMBERED) lacks.shift();
  return error;
}

/** Words a note for a lack that a package has caught, since what it did instead may be wrong and say nothing of why. */
export function describeCaughtLack(): string | undefined {
  const lack = isExplained ? undefined : lacks.findLast((error) => String(error.stack).includes("/node_modules/"));
  return lack && `a package met something that the isolate lacks: ${lack.message}\nIf the outcome is wrong: ${ADVICE}`;
}

/** Completes the message of an uncaught error that comes of a lack. A package may have caught that, and thrown its own. */
export function explainLack(errors: unknown[], message: string): string {
  const stacks = errors.map((error) => (error instanceof Error ? error.stack : "")).join();
  const isBehind = (lack: Error) =>
    errors.includes(lack) || (String(lack.stack).match(PACKAGE) ?? []).some((directory) => stacks.includes(directory));
  const lack = lacks.findLast(isBehind);
  if (!lack) return message;
  isExplained = true;
  return message.startsWith(lack.message)
    ? `${message}\n${ADVICE}`
    : `${lack.message}\n${ADVICE}\nIt led to: ${message}`;
}

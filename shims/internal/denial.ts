// The errors for what the policy refuses.
import { bindOps } from "./core.ts";
import type { Paths } from "./errors.ts";

/** A refusal as Rust made it. The shims only pass it on. */
export type Denial = { readonly refused: unknown; readonly cause: unknown; readonly remedy: unknown };

const EACCES = 13;
const ops = bindOps<{ op_word_denial(denial: Denial): string }>();
const MAX_REMEMBERED = 200;
const denialErrors = new WeakSet<object>();
const messages = new Set<string>();

export function denialError(denial: Denial, syscall: string, paths: Paths = {}): NodeJS.ErrnoException {
  const error = new Error(`EACCES: ${ops.op_word_denial(denial)}`);
  denialErrors.add(error);
  if (messages.size < MAX_REMEMBERED) messages.add(error.message);
  return Object.assign(error, { errno: -EACCES, code: "EACCES", syscall }, paths);
}

/** Says whether a message passes on one of this run's refusals, as libraries do that set no `cause`. */
export const quotesDenial = (message: string): boolean => [...messages].some((denial) => message.includes(denial));

export const isDenialError = (value: unknown): value is Error => value instanceof Error && denialErrors.has(value);

// Gives each exit to its command. While a snippet is busy, a command can end and a later one can get the same id.
import { countQueuedExits, type ExitStatus, onEvent } from "../../runtime/events.ts";

type Listener = (status: ExitStatus) => void;

/** For each id, the commands that have not been told of their end, oldest first. */
const waiting = new Map<number, Listener[]>();

onEvent("exited", ({ pid, status }) => {
  const listeners = waiting.get(pid);
  const report = listeners?.shift();
  if (listeners?.length === 0) waiting.delete(pid);
  report?.(status);
});

/** Also gives a function that says whether the id is still this command's. */
export function awaitExit(pid: number, listener: Listener): () => boolean {
  waiting.set(pid, [...(waiting.get(pid) ?? []), listener]);
  return () => waiting.get(pid)?.at(-1) === listener;
}

/** Counts the exits that are still to arrive for earlier commands with this id. */
export function countEarlierExits(pid: number): number {
  return (waiting.get(pid)?.length ?? 0) - countQueuedExits(pid);
}

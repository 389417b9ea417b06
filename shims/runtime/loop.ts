// The event loop, with Node's phases: timers, then I/O, then immediates. The worker calls `turn`,
// asks `timeToWait`, and sleeps that long or until a watched descriptor is ready.
import { bindOps, core } from "../internal/core.ts";
import { TimerQueue } from "./timer-queue.ts";

const ops = bindOps<{
  op_clock(): number;
  op_watch(id: number, readable: boolean, writable: boolean): boolean;
  op_ready(events: Uint32Array): number;
}>();

export interface Task {
  /** Whether the run lasts as long as this is pending. */
  readonly referenced: boolean;
  repeats?: boolean;
  run(): void;
}

export interface Watchable {
  readonly id: number;
  readonly referenced: boolean;
}

interface Watch {
  source: Watchable;
  read?: () => void;
  write?: () => void;
}

const READABLE = 1;
const WRITABLE = 2;

export const timers = new TimerQueue<Task>();
export const immediates = new Set<Task>();
const watches = new Map<number, Watch>();
const readyEvents = new Uint32Array(128);
let completions: (() => void)[] = [];
let holds = 0;
let mayBeReady = false;
/** After a `return`: the tasks that were pending then, and those that they have made. The run does not wait for them. */
let leftovers: Set<Task> | undefined;
let hasStoppedInterval = false;
let reportUncaught: (error: unknown) => void = (error) => {
  throw error;
};

/** Monotonic milliseconds. */
export const now = ops.op_clock;

export function onUncaught(report: (error: unknown) => void): void {
  reportUncaught = report;
  core.setReportExceptionCallback(report);
}

export function nextTick<Args extends unknown[]>(callback: (...args: Args) => void, ...args: Args): void {
  core.queueNextTick({ callback: callback as () => void, args, snapshot: core.getAsyncContext() });
}

/** Binds a callback of the loop to the present async context. */
export function inThisContext(callback: () => void): () => void {
  const context = core.getAsyncContext();
  if (context === undefined) return callback;
  return () => {
    core.setAsyncContext(context);
    callback();
  };
}

/** Runs the callback in the next I/O phase. */
export function completeLater(callback: () => void): void {
  completions.push(inThisContext(callback));
}

/** Runs the callback once, when the descriptor is ready. */
export function watch(source: Watchable, direction: "read" | "write", callback: () => void): void {
  const entry = watches.get(source.id) ?? { source };
  entry[direction] = inThisContext(callback);
  arm(entry);
}

export function unwatch(source: Watchable): void {
  watches.delete(source.id);
}

/** Keeps the run going until the returned function is called. */
export function hold(): () => void {
  let held = true;
  holds++;
  return () => {
    if (held) holds--;
    held = false;
  };
}

function arm(entry: Watch): void {
  const { id } = entry.source;
  watches.set(id, entry);
  // A regular file cannot be watched, and is always ready.
  if (!ops.op_watch(id, !!entry.read, !!entry.write)) completeLater(() => notify(id, READABLE | WRITABLE));
}

function notify(id: number, directions: number): void {
  const entry = watches.get(id);
  if (!entry) return;
  const read = directions & READABLE ? entry.read : undefined;
  const write = directions & WRITABLE ? entry.write : undefined;
  if (read) entry.read = undefined;
  if (write) entry.write = undefined;
  if (entry.read || entry.write) arm(entry);
  else watches.delete(id);
  if (write) runCallback(write);
  if (read) runCallback(read);
}

export function runCallback(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    reportUncaught(error);
  }
  core.setAsyncContext(undefined);
  core.runNextTicks();
}

const tasks = () => [...timers.items(), ...immediates];

function runTask(task: Task): void {
  if (leftovers && task.repeats) {
    hasStoppedInterval ||= task.referenced;
    return;
  }
  const before = leftovers?.has(task) ? new Set(tasks()) : undefined;
  runCallback(() => task.run());
  if (before) for (const made of tasks()) if (!before.has(made)) leftovers?.add(made);
}

function runTimers(): void {
  if (timers.size === 0) return;
  const time = now();
  while (timers.firstTime <= time) runTask(timers.shift());
}

function runReadyWatches(): void {
  const count = ops.op_ready(readyEvents);
  mayBeReady = count > 0;
  for (let i = 0; i < count; i++) notify(readyEvents[2 * i], readyEvents[2 * i + 1]);
}

function runImmediates(): void {
  if (immediates.size === 0) return;
  for (const immediate of [...immediates]) {
    if (immediates.delete(immediate)) runTask(immediate);
  }
}

export function turn(): void {
  runTimers();
  runReadyWatches();
  const due = completions;
  completions = [];
  for (const completion of due) runCallback(completion);
  runImmediates();
}

/** After a `return`, stops the intervals, and marks the other tasks as none to wait for. */
export function markLeftovers(): void {
  leftovers = new Set(tasks());
}

export const hasCompletions = (): boolean => completions.length > 0;

/** Says whether the work that went on after a `return` has made a task that is due within this time. */
export function hasFollowUp(milliseconds: number): boolean {
  const isDue = (task: Task) => immediates.has(task) || timers.timeOf(task) <= now() + milliseconds;
  return (
    !!leftovers && tasks().some((task) => task.referenced && !task.repeats && !leftovers?.has(task) && isDue(task))
  );
}

/** After a rehearsal. */
export function reset(): void {
  leftovers = undefined;
  mayBeReady = false;
  watches.clear();
}

const isReferenced = (task: { referenced: boolean }) => task.referenced;

export function hasPendingTimers(): boolean {
  return hasStoppedInterval || timers.some(isReferenced) || immediates.values().some(isReferenced);
}

/** What keeps the run going, by the names that Node has for such things. */
export function activeResources(): string[] {
  const named = (name: string, tasks: Iterable<{ referenced: boolean }>) =>
    [...tasks].filter(isReferenced).map(() => name);
  const sources = watches.values().map((entry) => entry.source);
  return [
    ...completions.map(() => "FSReqCallback"),
    ...named("PipeWrap", sources),
    ...Array.from({ length: holds }, () => "ProcessWrap"),
    ...named("Timeout", timers.items()),
    ...named("Immediate", immediates),
  ];
}

export function hasPendingWork(): boolean {
  if (completions.length > 0) return true;
  return holds > 0 || hasPendingTimers() || watches.values().some((entry) => entry.source.referenced);
}

/** In milliseconds; `Infinity` when only a descriptor can bring more work. */
export function timeToWait(): number {
  if (mayBeReady || completions.length > 0 || immediates.size > 0) return 0;
  return Math.max(0, timers.firstTime - now());
}

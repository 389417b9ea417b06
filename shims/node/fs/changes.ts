// Shares the run's one watcher in the kernel among all who watch files.
import { inThisContext, runCallback, unwatch, watch } from "../../runtime/loop.ts";
import { checkedText, counted, ops, type Path } from "./ops.ts";

export type EventType = "rename" | "change";

export interface Subscriber {
  /** Whether the run lasts as long as this watches. */
  readonly referenced: boolean;
  /** `rawName` has a character for each byte, and is empty when the watched file itself changed. */
  notify(event: EventType, rawName: string): void;
}

/** For each id of the kernel's, who listens, and how to call them in their own async context. */
const subscribers = new Map<number, Map<Subscriber, (event: EventType, rawName: string) => void>>();

const source = {
  id: -1,
  get referenced() {
    return subscribers.values().some((sharers) => sharers.keys().some(({ referenced }) => referenced));
  },
};

function dispatch(): void {
  watch(source, "read", dispatch);
  for (const line of checkedText(ops.op_fs_changes(), "watch").split("\0").slice(0, -1)) {
    const [id, event, rawName] = line.split("/");
    const sharers = subscribers.get(Number(id));
    for (const [subscriber, notify] of [...(sharers ?? [])]) {
      if (sharers?.has(subscriber)) runCallback(() => notify(event as EventType, rawName));
    }
  }
}

/** Gives the function that ends the subscription. */
export function subscribe(path: Path, subscriber: Subscriber): () => void {
  const id = counted(ops.op_fs_watch(path), "watch", path);
  if (source.id < 0) source.id = counted(ops.op_fs_watch_waitable(), "watch", path);
  if (subscribers.size === 0) watch(source, "read", dispatch);
  const sharers = subscribers.get(id) ?? new Map();
  const enterContext = inThisContext(() => {});
  sharers.set(subscriber, (event: EventType, rawName: string) => {
    enterContext();
    subscriber.notify(event, rawName);
  });
  subscribers.set(id, sharers);
  return () => {
    if (!sharers.delete(subscriber) || sharers.size > 0) return;
    subscribers.delete(id);
    ops.op_fs_unwatch(id);
    if (subscribers.size === 0) unwatch(source);
  };
}

// `fs.watchFile`, which polls.
import type { WatchFileOptions } from "node:fs";
import { validateFunction, validateUint32 } from "../../internal/validate.ts";
import { completeLater, nextTick } from "../../runtime/loop.ts";
import { EventEmitter } from "../events/index.ts";
import { resolve } from "../path/index.ts";
import { clearInterval, setInterval, type Timeout } from "../timers/index.ts";
import { toPath } from "./arguments.ts";
import { ops, pathText } from "./ops.ts";
import { type BigIntStats, emptyStats, fieldBytes, type Stats, takeStats } from "./stats.ts";

type Listener = (...args: unknown[]) => void;

const DEFAULT_INTERVAL_MS = 5007;
const COMPARED = ["ctimeMs", "mtimeMs", "birthtimeMs", "size", "mode", "uid", "gid", "ino", "dev"] as const;

class StatWatcher extends EventEmitter {
  #timer?: Timeout;
  /** What the last `stat` returned, and the last stats that there were. */
  #status = 0;
  #stats: Stats | BigIntStats;

  constructor(path: string, { interval = DEFAULT_INTERVAL_MS, persistent = true, bigint }: WatchFileOptions) {
    super();
    validateUint32(interval, "interval");
    const big = bigint === true;
    const poll = () => this.#poll(path, big);
    if (ops.op_fs_stat(path, true, big, fieldBytes) === 0) {
      this.#stats = takeStats(big);
    } else {
      // A file that is missing from the start is reported once, with zeroes.
      this.#stats = emptyStats(big);
      completeLater(() => this.#timer && poll());
    }
    this.#timer = setInterval(poll, interval);
    if (!persistent) this.unref();
  }

  #poll(path: string, big: boolean): void {
    const [previous, previousStatus] = [this.#stats, this.#status];
    this.#status = ops.op_fs_stat(path, true, big, fieldBytes);
    const current = this.#status === 0 ? takeStats(big) : emptyStats(big);
    if (this.#status === 0) this.#stats = current;
    const differs = this.#status === 0 && COMPARED.some((field) => current[field] !== previous[field]);
    if (differs || this.#status !== previousStatus) this.emit("change", current, previous);
  }

  stop(): void {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    nextTick(() => this.emit("stop"));
  }

  ref(): this {
    this.#timer?.ref();
    return this;
  }

  unref(): this {
    this.#timer?.unref();
    return this;
  }
}

const watchers = new Map<string, StatWatcher>();

export function watchFile(path: unknown, options: unknown, listener?: unknown): StatWatcher {
  const file = resolve(pathText(toPath(path)));
  const hasOptions = typeof options === "object" && options !== null;
  const callback = hasOptions ? listener : options;
  validateFunction(callback, "listener");
  const watcher = watchers.get(file) ?? new StatWatcher(file, hasOptions ? options : {});
  watchers.set(file, watcher);
  return watcher.on("change", callback as Listener);
}

export function unwatchFile(path: unknown, listener?: unknown): void {
  const file = resolve(pathText(toPath(path)));
  const watcher = watchers.get(file);
  if (!watcher) return;
  if (typeof listener === "function") watcher.off("change", listener as Listener);
  else watcher.removeAllListeners("change");
  if (watcher.listenerCount("change") > 0) return;
  watcher.stop();
  watchers.delete(file);
}

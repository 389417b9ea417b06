// `fs.watch` and `fsPromises.watch`.
import { minimatch } from "minimatch";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateBoolean, validateInteger, validateObject, validateOneOf } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { Buffer } from "../buffer/index.ts";
import { addAbortListener, EventEmitter } from "../events/index.ts";
import { basename, resolve } from "../path/index.ts";
import { currentProcess } from "../path/shared.ts";
import { type Encoding, encodeName, toOptions, toPath } from "./arguments.ts";
import { type EventType, subscribe } from "./changes.ts";
import { throwIfAborted } from "./errors.ts";
import { parseListing } from "./listing.ts";
import { tryStat } from "./metadata.ts";
import { ops, type Path } from "./ops.ts";

interface Options {
  persistent: unknown;
  recursive: unknown;
  ignore: unknown;
  throwIfNoEntry: unknown;
  maxQueue: unknown;
  overflow: unknown;
}

type Test = (name: string) => boolean;

function toTest(rule: unknown, name: string): Test {
  if (typeof rule === "function") return rule as Test;
  if (rule instanceof RegExp) return (path) => path.search(rule) >= 0;
  if (typeof rule !== "string") throw invalidArgType(name, ["string", "RegExp", "Function"], rule);
  if (rule === "") throw invalidArgValue(name, rule, "must be a non-empty string");
  return (path) => minimatch(path, rule, { matchBase: true, nonegate: true, nocomment: true, platform: "linux" });
}

function toTests(ignore: unknown): Test[] {
  if (Array.isArray(ignore)) return ignore.map((rule, index) => toTest(rule, `options.ignore[${index}]`));
  return ignore === undefined || ignore === null ? [] : [toTest(ignore, "options.ignore")];
}

// Paths here are raw, as the names in events are: one character for each byte.
const toRaw = (path: Path) => Buffer.from(path).toString("latin1");
const nested = (directory: string, name: string) => (directory === "" ? name : `${directory}/${name}`);

class FSWatcher extends EventEmitter {
  readonly #root: string;
  readonly #encoding: Encoding;
  readonly #ignored: Test[];
  readonly #recursive: boolean;
  /** How to stop watching each directory, by its path from the root. */
  readonly #subscriptions = new Map<string, () => void>();
  #referenced: boolean;
  #closed = false;

  constructor(path: Path, options: ReturnType<typeof toOptions<Options>>) {
    super();
    const [persistent, recursive] = [options.persistent ?? true, options.recursive ?? false];
    validateBoolean(persistent, "options.persistent");
    validateBoolean(recursive, "options.recursive");
    this.#root = resolve(toRaw(resolve()), toRaw(path));
    this.#encoding = options.encoding;
    this.#ignored = toTests(options.ignore);
    this.#recursive = recursive;
    this.#referenced = persistent;
    try {
      this.#subscribe("", path);
    } catch (thrown) {
      const error = thrown as NodeJS.ErrnoException;
      if (error.code !== "ENOENT" || options.throwIfNoEntry !== false)
        throw Object.assign(error, { filename: error.path });
    }
    if (recursive) this.#watchBeneath("", false);
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#forget("");
    nextTick(() => this.emit("close"));
  }

  ref(): this {
    this.#referenced = true;
    return this;
  }

  unref(): this {
    this.#referenced = false;
    return this;
  }

  #locate(relative: string): Buffer {
    return Buffer.from(`${this.#root}/${relative}`, "latin1");
  }

  #subscribe(directory: string, path: Path): void {
    const isReferenced = () => this.#referenced;
    const end = subscribe(path, {
      get referenced() {
        return isReferenced();
      },
      notify: (event, name) => this.#changed(event, directory, name),
    });
    this.#subscriptions.set(directory, end);
  }

  #forget(directory: string): void {
    for (const [watched, end] of this.#subscriptions) {
      if (directory !== "" && watched !== directory && !watched.startsWith(`${directory}/`)) continue;
      end();
      this.#subscriptions.delete(watched);
    }
  }

  #changed(event: EventType, directory: string, name: string): void {
    // What happens to a subdirectory itself is also reported by its parent.
    if (name === "" && directory !== "") return;
    const relative = name === "" ? basename(this.#root) : nested(directory, name);
    if (!this.#report(event, relative) || !this.#recursive || name === "" || event !== "rename") return;
    if (this.#subscriptions.has(relative)) this.#forget(relative);
    if (tryStat(this.#locate(relative), false)?.isDirectory()) this.#watchDirectory(relative, true);
  }

  #isIgnored(relative: string): boolean {
    return this.#ignored.some((test) => test(encodeName(relative, "utf8") as string));
  }

  /** Whether the watcher is still interested in that path. */
  #report(event: EventType, relative: string): boolean {
    if (this.#closed || this.#isIgnored(relative)) return false;
    this.emit("change", event, encodeName(relative, this.#encoding));
    return !this.#closed;
  }

  #watchDirectory(directory: string, isNew: boolean): void {
    try {
      this.#subscribe(directory, this.#locate(directory));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") nextTick(() => this.emit("error", error));
      return;
    }
    this.#watchBeneath(directory, isNew);
  }

  /** What a new directory held before it was watched is reported as having just appeared. */
  #watchBeneath(directory: string, isNew: boolean): void {
    const listing = ops.op_fs_readdir(this.#locate(directory), true);
    for (const entry of typeof listing === "string" ? parseListing(listing, directory) : []) {
      const relative = nested(directory, entry.name);
      const wanted = isNew ? this.#report("rename", relative) : !this.#isIgnored(relative);
      if (wanted && entry.isDirectory()) this.#watchDirectory(relative, isNew);
    }
  }
}

export function watch(path: unknown, given?: unknown, listener?: unknown): FSWatcher {
  const options = toOptions<Options>(given);
  const watcher = new FSWatcher(toPath(path, "filename"), options);
  const callback = typeof given === "function" ? given : listener;
  if (callback) watcher.on("change", callback as () => void);
  if (options.signal) {
    const listening = addAbortListener(options.signal, () => watcher.close());
    watcher.once("close", () => listening[Symbol.dispose]());
  }
  return watcher;
}

export async function* iterateChanges(path: unknown, given: unknown = {}) {
  validateObject(given, "options");
  const { signal, maxQueue = 2048, overflow = "ignore" } = toOptions<Options>(given);
  validateInteger(maxQueue, "options.maxQueue");
  validateOneOf(overflow, "options.overflow", ["ignore", "error", "throw"]);
  throwIfAborted(signal);

  const queue: object[] = [];
  let failure: unknown;
  let wake = () => {};
  const watcher = watch(path, given, (eventType: EventType, filename: Path) => {
    if (queue.length < maxQueue) queue.push({ __proto__: null, eventType, filename });
    else if (overflow === "ignore") currentProcess().emitWarning("fs.watch maxQueue exceeded");
    else failure = nodeError(Error, "ERR_FS_WATCH_QUEUE_OVERFLOW", `fs.watch() queued more than ${maxQueue} events`);
    wake();
  });
  watcher.on("close", () => wake());
  watcher.on("error", (error) => {
    failure = error;
    wake();
  });
  try {
    for (;;) {
      throwIfAborted(signal);
      if (failure) throw failure;
      const change = queue.shift();
      if (change) yield change;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    watcher.close();
  }
}

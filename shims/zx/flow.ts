// Lets a command's output flow through a pipe or a loop in bounded memory.
//
// zx keeps every chunk for `.stdout` and for later pipes, and reads on however slow the other end is.
import type { Readable, Writable } from "node:stream";
import { type Command, zx } from "./zx.ts";

type Source = "stdout" | "stderr" | "stdall";
type Chunk = string | Uint8Array;

/** Less than this is kept as in zx, where a program may both pipe the output and read it. */
const KEPT_BYTES = 8 * 1024 * 1024;
const NOT_KEPT = "[This output was piped or iterated, and is too large to be kept as well.]\n";

const cut = new WeakSet<Chunk[]>();
const outputsOf = (source: Source) => (source === "stdall" ? (["stdout", "stderr"] as const) : [source]);

/** Stops keeping an output once it has grown large while `isFlowing`. */
function dropWhenLarge(command: Command, name: "stdout" | "stderr", isFlowing: () => boolean): void {
  let bytes = 0;
  command._snapshot.ee.on(name, (chunk: Chunk) => {
    bytes += chunk.length;
    const store = command._zurk?.store;
    if (bytes <= KEPT_BYTES || !store || !Array.isArray(store[name]) || !isFlowing()) return;
    store[name].splice(0, Number.POSITIVE_INFINITY, NOT_KEPT);
    if (cut.has(store[name])) {
      if (store.stdall.at(-1) === chunk) store.stdall.pop();
      return;
    }
    cut.add(store[name]).add(store.stdall);
    store.stdall.splice(0, Number.POSITIVE_INFINITY, ...new Set([...store.stdout, ...store.stderr]));
  });
}

const holds = new WeakMap<Readable, number>();

/** Pauses an output until the sink has room. zx's own pipe from it would resume it at once. */
function holdBack(output: Readable, sink: Writable): void {
  holds.set(output, (holds.get(output) ?? 0) + 1);
  output.pause().resume = () => output;
  const release = () => {
    sink.off("drain", release).off("close", release).off("finish", release);
    holds.set(output, (holds.get(output) ?? 1) - 1);
    if (holds.get(output) !== 0) return;
    Reflect.deleteProperty(output, "resume");
    output.resume();
  };
  sink.on("drain", release).on("close", release).on("finish", release);
}

function regulate(command: Command, source: Source, destination: Writable | Command): void {
  for (const name of outputsOf(source)) {
    dropWhenLarge(command, name, () => command._piped);
    command._snapshot.ee.on(name, () => {
      const sink = "_snapshot" in destination ? destination.child?.stdin : destination;
      const output = command.child?.[name];
      if (output && sink?.writableNeedDrain && !sink.destroyed && !output.isPaused()) holdBack(output, sink);
    });
  }
}

export function mendFlow(): void {
  const prototype = zx.ProcessPromise.prototype as unknown as Command;
  const { _pipe, [Symbol.asyncIterator]: iterate } = prototype;
  const refuseIfCut = (command: Command, source: Source) => {
    const kept = command._zurk?.store[source];
    if (kept && cut.has(kept)) throw new zx.Fail("this output has been piped or iterated already, and was not kept");
  };
  prototype._pipe = function (this: Command, source, destination, ...args) {
    refuseIfCut(this, source);
    const piped = _pipe.call(this, source, destination, ...args);
    // zx makes a stream or a command of a path or a template, and calls again.
    if (typeof destination !== "string" && !Array.isArray(destination)) regulate(this, source, destination);
    return piped;
  };
  prototype[Symbol.asyncIterator] = function (this: Command) {
    refuseIfCut(this, "stdout");
    // The loop goes through the store before it turns to the stream.
    dropWhenLarge(this, "stdout", () => (this.child?.stdout?.listenerCount("readable") ?? 0) > 0);
    return iterate.call(this);
  };
}

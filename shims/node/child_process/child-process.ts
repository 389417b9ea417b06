import type { Buffer } from "node:buffer";
import { AbortError, errnoError } from "../../internal/errors.ts";
import { errno } from "../../internal/system-constants.ts";
import { validateArray, validateObject, validateString } from "../../internal/validate.ts";
import type { ExitStatus } from "../../runtime/events.ts";
import { hold, inThisContext, nextTick } from "../../runtime/loop.ts";
import { writeOutput } from "../../runtime/output.ts";
import { trackCommand } from "../../runtime/pending.ts";
import { PipeStream } from "../../runtime/pipe-stream.ts";
import { EventEmitter } from "../events/index.ts";
import { clearTimeout, setTimeout } from "../timers/index.ts";
import { awaitExit } from "./exits.ts";
import { codeAndSignal, launch, launchPostponed, postponed } from "./launch.ts";
import { type Invocation, invocation, type Options } from "./options.ts";
import { sendSignal, signalNumber } from "./signals.ts";
import { closeSlots, openSlots, type Slot } from "./stdio.ts";

/** How `$` differs from a plain `spawn`. */
export interface Variation {
  /** Puts off the start until the present task is over. If this then says no, stdin is the null device. */
  needsStdin(): boolean;
  OutputStream: typeof PipeStream;
}

export class ChildProcess extends EventEmitter {
  connected = false;
  exitCode: number | null = null;
  signalCode: NodeJS.Signals | null = null;
  killed = false;
  spawnfile = "";
  spawnargs: string[] = [];
  stdin: PipeStream | null = null;
  stdout: PipeStream | null = null;
  stderr: PipeStream | null = null;
  stdio: (PipeStream | null)[] = [];

  #pid: number | undefined;
  #isRunning = false;
  #ownsPid?: () => boolean;
  #release: (() => void) | undefined;
  #endTracking: (() => void) | undefined;
  /** The process and each of its outputs: `close` comes when all have ended. */
  #open = 1;
  #outputs: PipeStream[] = [];
  /** In Node these are the command's own descriptors, so they keep the run going only while the command does. */
  readonly #inherited: PipeStream[] = [];

  static start(invocation: Invocation, variation?: Variation): ChildProcess {
    const child = new ChildProcess();
    child.#start(invocation, variation);
    return child;
  }

  /** The low-level way in, for which the caller has worked out the arguments and the environment. */
  spawn(options: Options & { file: string; args?: string[]; envPairs?: string[] }): void {
    validateObject(options, "options");
    const { file, args = [], envPairs } = options;
    if (envPairs !== undefined) validateArray(envPairs, "options.envPairs");
    validateString(file, "options.file");
    validateArray(args, "options.args");
    const env = envPairs && Object.fromEntries(envPairs.map((pair) => pair.split(/=(.*)/s, 2)));
    this.#start(invocation(file, args.slice(1), { ...options, argv0: args[0], env }));
  }

  #start(invocation: Invocation, variation?: Variation): void {
    const slots = openSlots(invocation.options.stdio ?? undefined);
    this.spawnfile = invocation.program;
    this.spawnargs = invocation.argv;
    this.stdio = slots.map((slot, index) => this.#streamOn(slot, index, invocation, variation?.OutputStream));
    [this.stdin, this.stdout, this.stderr] = this.stdio;
    if (variation) {
      this.#launchLater(invocation, slots, variation);
    } else {
      launchPostponed();
      this.#launch(invocation, slots);
    }
    this.#stopOnRequest(invocation);
  }

  get pid(): number | undefined {
    launchPostponed();
    return this.#pid;
  }

  #streamOn(slot: Slot, index: number, { options }: Invocation, OutputStream = PipeStream): PipeStream | null {
    if (!("ours" in slot)) return null;
    if (index === 0 && slot.kind === "pipe") return new PipeStream(slot.ours, { readable: false, writable: true });
    const writable = slot.kind === "ipc" || (slot.kind === "pipe" && index > 2);
    const stream = new OutputStream(slot.ours, { readable: true, writable });
    this.#open++;
    this.#outputs.push(stream);
    stream.once("end", () => stream.destroy()).once("close", () => this.#closeOne());
    if (slot.kind === "pipe") return stream;
    if (slot.kind === "output") this.#inherited.push(stream);
    if (slot.kind === "output") stream.on("data", (chunk: Buffer) => writeOutput(slot.level, chunk));
    else (require("./ipc.ts") as typeof import("./ipc.ts")).openChannel(this, stream, options.serialization ?? "json");
    return null;
  }

  #launchLater(invocation: Invocation, slots: Slot[], { needsStdin }: Variation): void {
    const start = () => {
      postponed.delete(start);
      if (!needsStdin()) {
        closeSlots(slots.splice(0, 1, { kind: "null" }));
        this.stdin?.destroy();
      }
      this.#launch(invocation, slots);
    };
    postponed.add(start);
    // After the microtask in which an `await` takes hold of the command's promise.
    queueMicrotask(() => nextTick(launchPostponed));
  }

  #launch(invocation: Invocation, slots: Slot[]): void {
    const started = launch(invocation, slots, "spawn");
    if (typeof started !== "number") {
      nextTick(() => this.#end(started.errno ?? null, null, started));
      return;
    }
    this.#pid = started;
    Object.defineProperty(this, "pid", { value: started, enumerable: true, writable: true, configurable: true });
    this.#isRunning = true;
    this.ref();
    this.#endTracking = trackCommand(() => this.#release !== undefined || !this.#isRunning);
    let exitStatus: ExitStatus;
    const end = inThisContext(() => this.#end(...codeAndSignal(exitStatus)));
    this.#ownsPid = awaitExit(started, (status) => {
      exitStatus = status;
      end();
    });
    nextTick(() => {
      this.emit("spawn");
      // Reads ahead, as Node does, so that the end of an output is seen even if nobody listens.
      for (const output of this.#outputs) output.read(0);
    });
  }

  #stopOnRequest({ options: { timeout, signal, killSignal } }: Invocation): void {
    if (timeout) {
      const timer = setTimeout(() => this.kill(killSignal), timeout);
      this.once("exit", () => clearTimeout(timer)).once("close", () => clearTimeout(timer));
    }
    if (!signal) return;
    const abort = () => {
      if (this.kill(killSignal)) this.emit("error", new AbortError(undefined, { cause: signal.reason }));
    };
    if (signal.aborted) nextTick(abort);
    signal.addEventListener("abort", abort, { once: true });
    this.once("exit", () => signal.removeEventListener("abort", abort));
  }

  #end(code: number | null, signal: NodeJS.Signals | null, error?: Error): void {
    this.exitCode = code;
    this.signalCode = signal;
    this.#isRunning = false;
    this.#release?.();
    this.#release = undefined;
    this.stdin?.destroy();
    if (error) this.emit("error", error);
    else this.emit("exit", code, signal);
    nextTick(() => {
      for (const output of this.#outputs) output.discardIfUnread();
    });
    this.#closeOne();
  }

  #closeOne(): void {
    if (--this.#open !== 0) return;
    this.#endTracking?.();
    this.emit("close", this.exitCode, this.signalCode);
  }

  kill(signal: NodeJS.Signals | number = "SIGTERM"): boolean {
    const number = signalNumber(signal);
    const { pid } = this;
    if (pid === undefined || !this.#ownsPid?.()) return false;
    const failure = sendSignal(pid, number);
    if (failure && failure !== errno.ESRCH) this.emit("error", errnoError(failure, "kill"));
    this.killed ||= !failure;
    return !failure;
  }

  ref(): void {
    if (this.#isRunning) this.#release ??= hold();
    for (const output of this.#inherited) output.ref();
  }

  unref(): void {
    this.#release?.();
    this.#release = undefined;
    for (const output of this.#inherited) output.unref();
  }

  [Symbol.dispose](): void {
    if (!this.killed) this.kill();
  }
}

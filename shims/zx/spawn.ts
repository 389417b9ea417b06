// Mends how zx starts commands.
//
// zx gives every command an open pipe for stdin, so `cat` hangs and `rg` searches the pipe. Here the
// start waits for the end of the present task, by when a command that is to be fed shows it: it has
// `input` or `stdio`, is piped to, or its `stdin` has been taken. Any other gets the null device.
// One case cannot be seen in time: a command that is kept in a variable and fed later. So, in a snippet
// that mentions stdin at all, a command that nobody awaits yet gets a pipe, closed once it is awaited.
import type * as NodeChildProcess from "node:child_process";
import type { Options } from "../node/child_process/options.ts";
import { runCommandSync, startCommand } from "./launch.ts";
import { explainTemplate } from "./slips.ts";
import { trackCommand } from "./unfinished.ts";
import { type Command, zx } from "./zx.ts";

interface Feeding {
  fed: boolean;
  awaited: boolean;
  /** Settled when the command starts. */
  stdin?: "null device" | "pipe" | "pipe until awaited";
}

const { spawn: nodeSpawn, spawnSync: nodeSpawnSync, stdio: DEFAULT_STDIO } = zx.defaults;
const feedings = new WeakMap<object, Feeding>();
let mayFeedLater = false;

export function expectLateStdin(expected: boolean): void {
  mayFeedLater = expected;
}

function markFed(command: Command): void {
  const feeding = feedings.get(command);
  if (!feeding) return;
  if (feeding.stdin === "null device" && command.stage === "running") {
    throw new zx.Fail(
      'this command has already started without a stdin; give it one with $({ stdio: ["pipe", "pipe", "pipe"] })',
    );
  }
  feeding.fed = true;
}

function markAwaited(command: Command): void {
  const feeding = feedings.get(command);
  if (!feeding) return;
  feeding.awaited = true;
  if (feeding.stdin !== "pipe until awaited" || feeding.fed) return;
  feeding.stdin = "null device";
  command.child?.stdin?.end();
}

function spawnFor(command: Command, feeding: Feeding) {
  const needsStdin = () => {
    const { input, stdio } = command._snapshot;
    if (feeding.fed || input || stdio !== DEFAULT_STDIO) feeding.stdin = "pipe";
    else feeding.stdin = mayFeedLater && !feeding.awaited && !command._piped ? "pipe until awaited" : "null device";
    return feeding.stdin !== "null device";
  };
  return (line: string, args: string[], options: Options) => {
    const child = startCommand(line, args, options, command.cmd, needsStdin);
    child.once("close", trackCommand(command));
    // A command need not read all of its input.
    child.stdin?.on("error", () => {});
    return child;
  };
}

function spawnSyncFor(command: Command) {
  return (line: string, args: string[], options: Options) => {
    const stdio = options.stdio === DEFAULT_STDIO && !options.input ? ["ignore", "pipe", "pipe"] : options.stdio;
    const given = { ...options, stdio, maxBuffer: Number.POSITIVE_INFINITY } as Options;
    // zx would set a timer, which cannot fire during a synchronous call. This turns "5s" into a number.
    const settings = command._snapshot;
    command.timeout(settings.timeout, settings.timeoutSignal);
    const timeout = Math.ceil(Number(settings.timeout));
    command.timeout(0);
    return runCommandSync(line, args, { ...given, timeout, killSignal: settings.timeoutSignal }, command.cmd);
  };
}

/** Calls `first` before a method, or a getter, of zx's ProcessPromise. */
function before(name: string | symbol, first: (command: Command) => void): void {
  const { prototype } = zx.ProcessPromise;
  const descriptor = Object.getOwnPropertyDescriptor(prototype, name) as PropertyDescriptor;
  const part = descriptor.get ? "get" : "value";
  const original = descriptor[part];
  descriptor[part] = function (this: Command, ...args: unknown[]) {
    first(this);
    return Reflect.apply(original, this, args);
  };
  Object.defineProperty(prototype, name, descriptor);
}

function prepare(command: Command): void {
  if (feedings.has(command)) return;
  const feeding: Feeding = { fed: false, awaited: false };
  feedings.set(command, feeding);
  const settings = command._snapshot;
  if (settings.spawn === nodeSpawn) {
    settings.spawn = spawnFor(command, feeding) as unknown as typeof NodeChildProcess.spawn;
  }
  if (settings.spawnSync === nodeSpawnSync) {
    settings.spawnSync = spawnSyncFor(command) as unknown as typeof NodeChildProcess.spawnSync;
  }
  command._stdin.on("pipe", () => markFed(command));
  explainTemplate(settings.pieces, settings.args);
}

export function mendCommands(): void {
  before("build", prepare);
  for (const name of ["stdin", "write", "end", "stdio", "once"]) before(name, markFed);
  before("then", markAwaited);
  before(Symbol.asyncIterator, markAwaited);

  // zx catches its own throw for a failed `$.sync`, and leaves a rejection that nobody can handle.
  const { prototype } = zx.ProcessPromise;
  const { run } = prototype;
  prototype.run = function (this: InstanceType<typeof zx.ProcessPromise>) {
    run.call(this);
    if (!this.sync || this.stage !== "rejected") return this;
    this.catch(() => {});
    throw this.output;
  };
}

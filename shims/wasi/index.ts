// The global `wasi`, which runs WASI programs on threads of the worker.

import { bindOps } from "../internal/core.ts";
import { type Denial, denialError } from "../internal/denial.ts";
import { nodeError, systemError } from "../internal/errors.ts";
import process, { scriptArguments } from "../node/process/index.ts";
import { watch } from "../runtime/loop.ts";
import { note } from "../runtime/output.ts";
import { Pipe } from "../runtime/pipe.ts";
import { type Bytes, type Job, type Options, type Program, toInput, toJob, toProgram } from "./options.ts";
import { type Piece, type Result, toResult } from "./result.ts";

type Ending = { exited: number } | { failed: string } | { unreadable: { errno: number; denial: Denial | null } };

const ops = bindOps<{
  op_wasi_start(job: Job, inputs: { path?: string; bytes?: Uint8Array; stdin?: Uint8Array }, bell: number): void;
  op_wasi_collect(bell: number): { ending: Ending; output: Piece[] };
}>();

let running = 0;
process.on("exit", () => {
  if (running > 0) note("a WASI program was still running when the run ended, and was stopped. Await wasi.run().");
});

/** The program rings for a turn of the loop, in which its memory is judged, and hangs up when it has ended. */
function untilHungUp(bell: Pipe): Promise<void> {
  return new Promise((resolve) => {
    const listen = () => (bell.read() === null ? resolve() : watch(bell, "read", listen));
    listen();
  });
}

async function execute({ name, path, bytes }: Program, options: Options): Promise<Result> {
  const [job, stdin] = [toJob(name, options), toInput(options)];
  const { ours, theirs } = Pipe.pair("duplex");
  try {
    running++;
    ops.op_wasi_start(job, { path, bytes, stdin }, theirs.id);
    await untilHungUp(ours);
  } finally {
    running--;
    ours.close();
    theirs.close();
  }
  const { ending, output } = ops.op_wasi_collect(theirs.id);
  if ("exited" in ending) return toResult(ending.exited, output);
  if ("unreadable" in ending) {
    const { errno, denial } = ending.unreadable;
    throw denial ? denialError(denial, "open", { path }) : systemError(errno, "open", { path });
  }
  const { stdout, stderr } = toResult(1, output);
  // A program that aborts says why just before.
  const lastWords = stderr.trim() && `\nstderr:\n${stderr.trim().slice(-2000)}`;
  throw Object.assign(nodeError(Error, "ERR_WASI", `${name} ${ending.failed}${lastWords}`), { stdout, stderr });
}

export const wasi = {
  async run(program: string | URL | Bytes, options: Options = {}): Promise<Result> {
    return await execute(toProgram(program), options);
  },
};

/** All that `pi-run-code run tool.wasm` does. */
export async function runGivenProgram(name: string): Promise<void> {
  const { exitCode } = await execute({ name }, { args: scriptArguments(), stdio: "inherit" });
  // Only the low byte reaches the caller, and a failure must not become a success.
  process.exitCode = exitCode ? exitCode % 256 || 1 : 0;
}

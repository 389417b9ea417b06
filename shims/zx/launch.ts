// Starts zx's commands with our child_process.
import type { Buffer } from "../node/buffer/index.ts";
import { ChildProcess } from "../node/child_process/child-process.ts";
import { invocation, type Options } from "../node/child_process/options.ts";
import { runSync } from "../node/child_process/spawn-sync.ts";
import { PipeStream } from "../runtime/pipe-stream.ts";
import { wholeCharacters } from "./characters.ts";

class WholeCharacterStream extends PipeStream {
  readonly #split = wholeCharacters();

  protected override receive(chunk: Buffer | null): void {
    const pieces = this.#split(chunk);
    for (const piece of pieces) super.receive(piece);
    if (pieces.length === 0) this._read();
  }
}

/** `needsStdin` is asked once the present task is over. `label` is the command as the receipt shows it. */
export function startCommand(line: string, args: string[], options: Options, label: string, needsStdin: () => boolean) {
  const variation = { needsStdin, OutputStream: WholeCharacterStream };
  return ChildProcess.start({ ...invocation(line, args, options), label }, variation);
}

export function runCommandSync(line: string, args: string[], options: Options, label: string) {
  return runSync({ ...invocation(line, args, options), label });
}

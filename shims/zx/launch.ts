// Starts zx's commands with our child_process.
import type { Buffer } from "../node/buffer/index.ts";
import { ChildProcess } from "../node/child_process/child-process.ts";
import { invocation, type Options } from "../node/child_process/options.ts";
import { runSync } from "../node/child_process/spawn-sync.ts";
import nodeFs from "../node/fs/index.ts";
import { note } from "../runtime/output.ts";
import { PipeStream } from "../runtime/pipe-stream.ts";
import { explainMissingPath } from "../runtime/walls.ts";
import { wholeCharacters } from "./characters.ts";

class WholeCharacterStream extends PipeStream {
  readonly #split = wholeCharacters();

  protected override receive(chunk: Buffer | null): void {
    const pieces = this.#split(chunk);
    for (const piece of pieces) super.receive(piece);
    if (pieces.length === 0) this._read();
  }
}

/** The error names the shell, even when it is the directory that is missing. */
function explainMissingDirectory(directory: string): void {
  if (nodeFs.existsSync(directory)) return;
  note(`a command could not start, because its directory ${directory} does not exist for this run.`);
  explainMissingPath(directory);
}

/** `needsStdin` is asked once the present task is over. `label` is the command as the receipt shows it. */
export function startCommand(line: string, args: string[], options: Options, label: string, needsStdin: () => boolean) {
  const variation = { needsStdin, OutputStream: WholeCharacterStream };
  const command = { ...invocation(line, args, options), label };
  return ChildProcess.start(command, variation).once("error", () => explainMissingDirectory(command.cwd));
}

export function runCommandSync(line: string, args: string[], options: Options, label: string) {
  const command = { ...invocation(line, args, options), label };
  const result = runSync(command);
  if (result.error) explainMissingDirectory(command.cwd);
  return result;
}

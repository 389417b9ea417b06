// Starts zx's commands with Node's own child_process.
import type { Buffer } from "node:buffer";
import childProcess, { type ChildProcess, type SpawnOptions, type SpawnSyncOptions } from "node:child_process";
import type { Writable } from "node:stream";
import { wholeCharacters } from "../../../zx/characters.ts";
import { labelled } from "../../receipt.ts";

const POSIX_SHELL = /(^|\/)(ba|da|k|z)?sh$/;
/** Node cannot put off a start, so the shell waits on descriptor 3 to hear whether it keeps its stdin. */
const GATE = 'read -r _ <&3 || exec </dev/null; exec "$0" -c "$1" 3<&-';

function startGated(shell: string, line: string, options: SpawnOptions, needsStdin: () => boolean): ChildProcess {
  const stdio = Array<"pipe">(4).fill("pipe");
  // Node's pipes are sockets, and bash with one for stdin takes itself for a remote shell, which reads ~/.bashrc.
  const flags = shell.endsWith("bash") ? ["--norc"] : [];
  const child = childProcess.spawn(shell, [...flags, "-c", GATE, shell, line], { ...options, shell: false, stdio });
  const gate = (child.stdio?.[3] as Writable | undefined)?.on("error", () => {});
  // After the microtask in which an `await` takes hold of the command's promise.
  queueMicrotask(() => process.nextTick(() => gate?.end(needsStdin() ? "\n" : "")));
  return child;
}

export function startCommand(
  line: string,
  args: string[],
  options: SpawnOptions,
  label: string,
  needsStdin: () => boolean,
): ChildProcess {
  const shell = typeof options.shell === "string" ? options.shell : "/bin/sh";
  const child = labelled(label, () =>
    options.stdio === "pipe" && POSIX_SHELL.test(shell)
      ? startGated(shell, [line, ...args].join(" "), options, needsStdin)
      : childProcess.spawn(line, args, options),
  );
  for (const output of [child.stdout, child.stderr]) {
    if (!output) continue;
    const push = output.push.bind(output);
    const split = wholeCharacters();
    output.push = (chunk: Buffer | null) => split(chunk).reduce((_, piece) => push(piece), true);
  }
  return child;
}

export function runCommandSync(line: string, args: string[], options: SpawnSyncOptions, label: string) {
  return labelled(label, () => childProcess.spawnSync(line, args, { ...options, timeout: options.timeout || 0 }));
}

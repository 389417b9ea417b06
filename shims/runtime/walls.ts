// Notes for a run that meets a wall without being told so by an error of ours.
import { bindOps, core } from "../internal/core.ts";
import type { Pipe } from "./pipe.ts";

const ops = bindOps<{
  op_watch_command_output(pipe: number, directory: string): void;
  op_explain_missing_file(path: string): void;
  op_explain_named_path(directory: string, word: string): void;
  op_explain_programs(line: string): void;
  op_explain_variable(name: string): void;
}>();

const VARIABLE_IN_COMMAND = /\$\{?(\w+)/g;
/** The operand of a command that says nothing if a file is absent, or lists only what is there. */
const PROBED_PATH =
  /(?:\b(?:ls|find|du|tree)(?: +-\S+)*|(?:\btest|\[)(?: +!)? +-[defrsx]) +\$?["']?((?:~|\.\.|\/|\$HOME)[^\s"';|&)]*)/g;
const PATH_STARTS = ["~", "..", "/", "$HOME"];
let unexplained = new Set<string>();

export function withholdVariables(names: string[]): void {
  unexplained = new Set(names);
}

/** For a variable that was asked for by name and is not there. */
export function explainMissingVariable(name: string): void {
  if (unexplained.delete(name)) ops.op_explain_variable(name);
}

export function watchCommand(text: string, directory: string, outputs: Pipe[]): void {
  for (const [, name] of text.matchAll(VARIABLE_IN_COMMAND)) explainMissingVariable(name);
  // Most commands name no such path, and compiling the pattern takes longer than this test.
  if (PATH_STARTS.some((start) => text.includes(start))) {
    for (const [, word] of text.matchAll(PROBED_PATH)) ops.op_explain_named_path(directory, word.replace("$HOME", "~"));
  }
  ops.op_explain_programs(text);
  for (const output of outputs) ops.op_watch_command_output(output.id, directory);
}

/** A path may be missing only because it is hidden, or because this is not the host's `/tmp`. */
export function explainMissingPath(path: string): void {
  ops.op_explain_missing_file(path);
}

export function explainMissingFile(thrown: unknown): void {
  if (!core.isNativeError(thrown)) return;
  const [code, path] = ["code", "path"].map((name) => Object.getOwnPropertyDescriptor(thrown, name)?.value);
  if (code === "ENOENT" && typeof path === "string") explainMissingPath(path);
}
